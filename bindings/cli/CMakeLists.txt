add_executable(agentbox_cli
  arguments.c audit.c doctor.c escape.c json.c leaf.c lines.c main.c policy.c publish.c report.c run.c screen.c
  streams.c summary.c summary_text.c tally.c tenant.c terminal.c)
target_include_directories(agentbox_cli SYSTEM PRIVATE ${JANSSON_HEADERS})
target_link_libraries(agentbox_cli PRIVATE agentbox_static ${JANSSON})
set_target_properties(agentbox_cli PROPERTIES OUTPUT_NAME agentbox)
