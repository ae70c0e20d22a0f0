// An MCP server on stdin and stdout, whose tools share one sandbox. The policy comes from a file,
// and the model has no say in it.
//
//	go run . -policy agentbox.conf
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"image/png"
	"log"

	"agentbox.invalid/agentbox"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	summaryLimit = 16 << 10
	mostFigures  = 8
	largestPNG   = 3 << 20
)

type codeInput struct {
	Code string `json:"code" jsonschema:"Python source"`
}

type commandInput struct {
	Command string `json:"command" jsonschema:"a command line for /bin/sh"`
}

// The SDK shows the model a tool's error, which here is always the sandbox's own failure.
type tools struct{ box *agentbox.Sandbox }

func answer(text string, ok bool) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: !ok}
}

func (t tools) runCode(ctx context.Context, _ *mcp.CallToolRequest, in codeInput) (*mcp.CallToolResult, any, error) {
	cell, err := t.box.RunCode(ctx, in.Code, nil)
	if err != nil {
		return nil, nil, err
	}
	result := answer(cell.Summary(summaryLimit), cell.OK)
	for i, shown := range cell.Results {
		figure := shown.PNG()
		if _, err := png.DecodeConfig(bytes.NewReader(figure)); err != nil {
			continue
		}
		if len(figure) > largestPNG || len(result.Content) > mostFigures {
			note := fmt.Sprintf("[%d results left out: too many, or too large]", len(cell.Results)-i)
			result.Content = append(result.Content, &mcp.TextContent{Text: note})
			break
		}
		result.Content = append(result.Content, &mcp.ImageContent{Data: figure, MIMEType: "image/png"})
	}
	return result, nil, nil
}

func (t tools) runCommand(ctx context.Context, _ *mcp.CallToolRequest, in commandInput) (*mcp.CallToolResult, any, error) {
	result, err := t.box.Shell(ctx, in.Command)
	if err != nil {
		return nil, nil, err
	}
	return answer(result.Summary(summaryLimit), result.OK), nil, nil
}

func serve(ctx context.Context, policy string) (err error) {
	var options *agentbox.Options
	if policy != "" {
		if options, err = agentbox.LoadPolicy(policy); err != nil {
			return err
		}
	}
	box, err := agentbox.New(ctx, options)
	if err != nil {
		return err
	}
	defer box.Close()

	server := mcp.NewServer(&mcp.Implementation{Name: "agentbox-go", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{
		Name:        "run_code",
		Description: "Run Python code in a sandbox. Variables last, and figures come as images.",
	}, tools{box}.runCode)
	mcp.AddTool(server, &mcp.Tool{
		Name:        "run_command",
		Description: "Run a command line in the same sandbox.",
	}, tools{box}.runCommand)
	return server.Run(ctx, &mcp.StdioTransport{})
}

func main() {
	policy := flag.String("policy", "", "a policy `file`")
	flag.Parse()
	if err := serve(context.Background(), *policy); err != nil {
		log.Fatal(err)
	}
}
