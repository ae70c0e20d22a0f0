add_test(NAME architecture COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/check.py)
add_test(NAME architecture.controls COMMAND /usr/bin/python3 -B -m unittest test_check
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})

# Only so that they keep compiling: trace.py builds its own.
add_library(trace_parts OBJECT marks.c workload.c)
target_compile_definitions(trace_parts PRIVATE MARKS="")
target_include_directories(trace_parts PRIVATE ${PROJECT_SOURCE_DIR}/include)
