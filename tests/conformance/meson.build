# The suites here need the oracles, so ./dev conformance runs them rather than meson.
executable('run_many', 'run_many.c', dependencies: nettransform_dep)
