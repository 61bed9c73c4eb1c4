microhttpd_dep = dependency('libmicrohttpd', version: '>=0.9.71', required: get_option('server'))
jansson_dep = dependency('jansson', version: '>=2.11', required: get_option('server'))
has_server = microhttpd_dep.found() and jansson_dep.found()

server_sources = files('absent.c')
server_deps = []
if has_server
  server_deps = [microhttpd_dep, jansson_dep, threads_dep]
  server_sources = files(
    'batch.c',
    'connections.c',
    'document.c',
    'elements.c',
    'http.c',
    'listener.c',
    'metrics.c',
    'model.c',
    'reply.c',
    'repository.c',
    'request.c',
    'response.c',
    'routes.c',
    'scheduler.c',
    'serve.c',
    'settings.c',
    'sources.c',
  )
endif
