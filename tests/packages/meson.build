# A user's project. scripts/check_packages.sh copies it out of the tree, with examples/embed.c and a wrap.
project('consumer', 'c')
executable('embed', 'embed.c', dependencies: dependency('nettransform'))
