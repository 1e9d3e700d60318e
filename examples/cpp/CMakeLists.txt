cmake_minimum_required(VERSION 3.22)
project(current_rows LANGUAGES CXX)

find_package(lakefeed 0.1 REQUIRED)

add_executable(current_rows current_rows.cc)
target_link_libraries(current_rows PRIVATE lakefeed::lakefeed)
