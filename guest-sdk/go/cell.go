package flatrun

import (
	"fmt"
	"slices"
	"strings"
)

// The host's estimator.
const (
	bytesPerToken  = 4
	tokensPerCell  = 4
	tokensPerImage = 1000
)

// Cell is one entry of the transcript. Exactly one field is set.
type Cell struct {
	User       *Content    `json:"user,omitempty"`
	Assistant  *Utterance  `json:"assistant,omitempty"`
	ToolResult *ToolResult `json:"tool-result,omitempty"`
	// Card is what a fold left in place of older cells.
	Card *string `json:"card,omitempty"`
	// Notice is for people, and is never sent to a model.
	Notice *string `json:"notice,omitempty"`
}

// Content is text with attachments. A model is shown only the images among those.
type Content struct {
	Text        string       `json:"text"`
	Attachments []Attachment `json:"attachments,omitempty"`
}

// Attachment names bytes that the store holds. [Context.Bytes] reads them.
type Attachment struct {
	MediaType string `json:"media_type"`
	// Digest is the SHA-256 of the bytes, in hex.
	Digest string `json:"digest"`
	// Bytes is how many there are. Only the attachment of a [Response] says.
	Bytes int `json:"bytes,omitzero"`
}

// Utterance is what the model said in one reply.
type Utterance struct {
	Text string `json:"text"`
	// Calls each need a result before the next user or assistant cell.
	Calls []ToolCall `json:"calls,omitempty"`
	// Opaque is what the provider wants back unchanged, such as signed reasoning.
	Opaque JSON `json:"opaque,omitempty"`
}

// ToolCall is the model's request to use a tool.
type ToolCall struct {
	// ID pairs the call with its result.
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments JSON   `json:"arguments"`
}

// ToolResult is the answer to a [ToolCall].
type ToolResult struct {
	CallID string `json:"call_id"`
	// Content has the whole text in a text/plain attachment, where the host has capped it.
	Content Content `json:"content"`
	// Failed says that the text tells what went wrong.
	Failed bool `json:"failed"`
}

// UserCell is what a person said.
func UserCell(text string, attachments ...Attachment) Cell {
	return Cell{User: &Content{text, attachments}}
}

// AssistantCell is what a model said.
func AssistantCell(text string, calls ...ToolCall) Cell {
	return Cell{Assistant: &Utterance{Text: text, Calls: calls}}
}

// ToolResultCell is the result of a call that the program answers itself.
func ToolResultCell(callID, text string) Cell {
	return Cell{ToolResult: &ToolResult{callID, Content{Text: text}, false}}
}

// ToolErrorCell tells the model why its call failed.
func ToolErrorCell(callID, why string) Cell {
	return Cell{ToolResult: &ToolResult{callID, Content{Text: why}, true}}
}

// NoticeCell is for people, and is never sent to a model.
func NoticeCell(text string) Cell {
	return Cell{Notice: &text}
}

// Text is the cell's text, without its calls and attachments.
func (cell Cell) Text() string {
	return cell.content().Text
}

// String is the cell as plain text, with a line for each call and attachment.
func (cell Cell) String() string {
	var lines []string
	if text := cell.Text(); text != "" {
		lines = append(lines, text)
	}
	if cell.Assistant != nil {
		for _, call := range cell.Assistant.Calls {
			lines = append(lines, fmt.Sprintf("[call %s: %s %s]", call.ID, call.Name, call.Arguments))
		}
	}
	for _, attachment := range cell.content().Attachments {
		lines = append(lines, fmt.Sprintf("[attachment %s %s]", attachment.MediaType, attachment.Digest))
	}
	return strings.Join(lines, "\n")
}

// Tokens is the cell's size in a model's context, exactly as the host estimates it.
func (cell Cell) Tokens() int {
	if cell.Notice != nil {
		return 0
	}
	bytes, tokens := len(cell.Text()), tokensPerCell
	if said := cell.Assistant; said != nil {
		bytes += len(said.Opaque)
		for _, call := range said.Calls {
			bytes += len(call.Name) + len(call.Arguments)
		}
	}
	for _, attachment := range cell.content().Attachments {
		if strings.HasPrefix(attachment.MediaType, "image/") {
			tokens += tokensPerImage
		}
	}
	return tokens + (bytes+bytesPerToken-1)/bytesPerToken
}

func (cell Cell) content() Content {
	switch {
	case cell.User != nil:
		return *cell.User
	case cell.Assistant != nil:
		return Content{Text: cell.Assistant.Text}
	case cell.ToolResult != nil:
		return cell.ToolResult.Content
	case cell.Card != nil:
		return Content{Text: *cell.Card}
	case cell.Notice != nil:
		return Content{Text: *cell.Notice}
	}
	return Content{}
}

func (cell Cell) clone() Cell {
	requireOne("Cell", cell.User != nil, cell.Assistant != nil, cell.ToolResult != nil, cell.Card != nil,
		cell.Notice != nil)
	cell = Cell{
		clonePointer(cell.User), clonePointer(cell.Assistant), clonePointer(cell.ToolResult),
		clonePointer(cell.Card), clonePointer(cell.Notice),
	}
	switch {
	case cell.User != nil:
		cell.User.Attachments = slices.Clone(cell.User.Attachments)
	case cell.Assistant != nil:
		cell.Assistant.Calls = slices.Clone(cell.Assistant.Calls)
	case cell.ToolResult != nil:
		cell.ToolResult.Content.Attachments = slices.Clone(cell.ToolResult.Content.Attachments)
	}
	return cell
}
