foreach topic : ['contexts', 'contract', 'faults', 'limits', 'locale', 'random_graphs', 'wild_indices']
  test_programs += {topic: files('../formats/samples.c', 'test_' + topic + '.c')}
endforeach
