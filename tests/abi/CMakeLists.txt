if(NOT AGENTBOX_SANITIZE)
  add_test(NAME abi COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh $<TARGET_FILE:agentbox>
           $<TARGET_FILE:agentbox-helper> WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endif()
