module agentbox.invalid/agentbox

go 1.21
