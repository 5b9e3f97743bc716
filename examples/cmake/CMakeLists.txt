# Repairs a compiler's PTX as a build step, and links a host program with the library.
cmake_minimum_required(VERSION 3.13)
project(ptxfix_example CXX)

find_package(ptxfix 0.1 REQUIRED)

ptxfix_rewrite(INPUT reverse.ptx OUTPUT reverse.fixed.ptx OPTIONS --shared tile --for-cuda 12.0)
add_custom_target(kernels ALL DEPENDS reverse.fixed.ptx)

add_executable(describe describe.cpp)
target_compile_features(describe PRIVATE cxx_std_11)
target_link_libraries(describe PRIVATE ptxfix::static) # or ptxfix::ptxfix, the shared library

enable_testing()
add_test(NAME reverse
  COMMAND ptxfix::cli run reverse.fixed.ptx
          --block 4 --shared-bytes 16 --arg u32:4=iota --expect 0=3,2,1,0)
