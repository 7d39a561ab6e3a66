package flatrun

import (
	"maps"
	"strings"
)

const contentType = "content-type"

// Request is what [HTTP] sends. Set at most one of Body, Attachment and BodyOf.
type Request struct {
	// Method is "GET" if it is empty.
	Method  string            `json:"method"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers,omitempty"`
	// Body is sent as it is if it is a string or a []byte, and otherwise as JSON.
	Body any `json:"body,omitzero"`
	// Attachment names bytes that the session holds. They do not pass through the program.
	Attachment *Attachment `json:"attachment,omitempty"`
	// BodyOf sends on the whole body of a response, with its type unless a header gives another.
	BodyOf *Response `json:"-"`
}

// Response is the answer to an [HTTP] request.
type Response struct {
	Status int `json:"status"`
	// Headers has the names in lower case.
	Headers map[string]string `json:"headers"`
	// Body is empty if the response is not text.
	Body string `json:"body"`
	// Truncated says that Body was cut at the host's limit.
	Truncated bool `json:"truncated"`
	// Attachment is the whole response, whenever Body is not.
	Attachment *Attachment `json:"attachment,omitempty"`
}

// HTTP sends a request to a granted host. It gives a result whatever the status.
func HTTP(request Request) Work[Response] {
	input := struct {
		Request
		Bytes []byte `json:"body_base64,omitzero"`
	}{Request: request}
	if input.Method == "" {
		input.Method = "GET"
	}
	if request.BodyOf != nil {
		input.takeBodyOf(request.BodyOf)
	}
	if bytes, isBytes := input.Body.([]byte); isBytes {
		input.Body, input.Bytes = nil, bytes
	}
	if stored := input.Attachment; stored != nil {
		input.Attachment = &Attachment{MediaType: stored.MediaType, Digest: stored.Digest}
	}
	return NewWork[Response]("http", input)
}

func (request *Request) takeBodyOf(response *Response) {
	if request.Body != nil || request.Attachment != nil {
		panic("a request with BodyOf can have no Body or Attachment")
	}
	if request.Attachment = response.Attachment; request.Attachment != nil {
		return
	}
	request.Body = response.Body
	for name := range request.Headers {
		if strings.EqualFold(name, contentType) {
			return
		}
	}
	if given, isGiven := response.Headers[contentType]; isGiven {
		// Whatever its charset was, the text is now UTF-8.
		mediaType, _, _ := strings.Cut(given, ";")
		headers := map[string]string{contentType: strings.TrimSpace(mediaType) + "; charset=utf-8"}
		maps.Copy(headers, request.Headers)
		request.Headers = headers
	}
}

// Bytes reads the whole body, whether it is text or not.
func (response Response) Bytes(cx *Context) ([]byte, error) {
	if response.Attachment != nil {
		return cx.Bytes(*response.Attachment)
	}
	return []byte(response.Body), nil
}
