add_executable(agentbox_cli
  arguments.c audit.c doctor.c escape.c json.c leaf.c lines.c main.c policy.c publish.c report.c run.c screen.c
  streams.c summary.c summary_text.c tally.c tenant.c terminal.c)
target_include_directories(agentbox_cli SYSTEM PRIVATE ${JANSSON_HEADERS})
target_link_libraries(agentbox_cli PRIVATE agentbox_static ${JANSSON})
set_target_properties(agentbox_cli PROPERTIES OUTPUT_NAME agentbox)
# The dynamic loader would take a twentieth of a short run. A sanitizer's runtime needs it.
if(NOT AGENTBOX_SANITIZE AND NOT AGENTBOX_TSAN)
  set_target_properties(agentbox_cli PROPERTIES STATIC_PIE ON)
  target_link_options(agentbox_cli PRIVATE -static-pie LINKER:--gc-sections)
endif()
