package agentbox

// #include <agentbox.h>
import "C"

import "encoding/json"

// A CellResult says how a piece of Python ended and what it showed. One that ran to its end has
// exited with 0, and one that raised, with 1. The guest chose its texts and formats, so they may be
// anything.
type CellResult struct {
	_ growable

	Result

	Text     string    // the last expression's repr
	HasValue bool      // there was such an expression, and it wasn't None
	Results  []Display // in the order shown, that value included
	Raised   *Raised   // what it raised, or nil

	// StateLost says that the interpreter ended during this cell, which is then never OK, or since
	// the last one.
	StateLost bool
}

// Raised describes the exception that a cell raised.
type Raised struct {
	_ growable

	Name      string // such as "ZeroDivisionError"
	Value     string
	Traceback string // with the user's lines alone
}

// A Display is something that a cell showed, such as a figure or a table. Each method returns the
// zero value if that format is absent.
type Display struct {
	_ growable

	Formats map[string][]byte // by MIME type; never base64
	IsValue bool              // of the cell's last expression
}

// Text returns the format text/plain.
func (d Display) Text() string { return string(d.Formats["text/plain"]) }

// HTML returns the format text/html, which is no safer to serve than any of the guest's output.
func (d Display) HTML() string { return string(d.Formats["text/html"]) }

// Markdown returns the format text/markdown.
func (d Display) Markdown() string { return string(d.Formats["text/markdown"]) }

// LaTeX returns the format text/latex.
func (d Display) LaTeX() string { return string(d.Formats["text/latex"]) }

// SVG returns the format image/svg+xml.
func (d Display) SVG() string { return string(d.Formats["image/svg+xml"]) }

// PNG returns the format image/png.
func (d Display) PNG() []byte { return d.Formats["image/png"] }

// JPEG returns the format image/jpeg.
func (d Display) JPEG() []byte { return d.Formats["image/jpeg"] }

// JSON returns the format application/json.
func (d Display) JSON() json.RawMessage { return d.Formats["application/json"] }

// Summary is [Result.Summary], with the value and the traceback too.
func (c CellResult) Summary(limit int) string {
	if c.Raised == nil {
		return c.summary(limit, c.Text, "")
	}
	return c.summary(limit, c.Text, c.Raised.Traceback)
}

func goCell(r *C.sandbox_result) CellResult {
	cell := CellResult{
		Result:    goResult(r),
		Text:      C.GoString(r.text),
		HasValue:  r.text != nil,
		StateLost: r.state_lost != 0,
	}
	for _, display := range untilNull(r.results) {
		cell.Results = append(cell.Results, goDisplay(display))
	}
	if raised := r.raised; raised != nil {
		cell.Raised = &Raised{
			Name:      C.GoString(raised.name),
			Value:     C.GoString(raised.value),
			Traceback: C.GoString(raised.traceback),
		}
	}
	return cell
}

func goDisplay(d *C.sandbox_display) Display {
	display := Display{Formats: map[string][]byte{}, IsValue: d.is_value != 0}
	for _, format := range untilNull(d.formats) {
		display.Formats[C.GoString(format._type)] = goBytes(format.data, format.length)
	}
	return display
}
