add_executable(agentbox_cli
  arguments.c doctor.c json.c leaf.c main.c policy.c publish.c report.c run.c screen.c streams.c terminal.c)
target_link_libraries(agentbox_cli PRIVATE agentbox_static)
set_target_properties(agentbox_cli PROPERTIES OUTPUT_NAME agentbox)
