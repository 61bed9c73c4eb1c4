# A user's project. scripts/check_packages.sh copies it out of the tree, with examples/embed.c.
cmake_minimum_required(VERSION 3.13)
project(consumer C CXX)
find_package(nettransform 0.1 REQUIRED)

add_executable(shared embed.c)
target_link_libraries(shared nettransform::nettransform)
add_executable(static embed.c)
target_link_libraries(static nettransform::static)
add_executable(cxx consumer.cpp)
target_link_libraries(cxx nettransform::nettransform)
