//go:build wasip1

package wit

import "flatrun/internal/abi"

// The types of the world flatrun:plugin.
type (
	Tool struct {
		Name, Description, Parameters String
		Regeneratable                 bool
		Extra                         String
	}
	OutputAttachment struct {
		MediaType String
		Bytes     abi.List[byte]
	}
	Output struct {
		Value       String
		Attachments abi.List[OutputAttachment]
	}
	CallFailure = abi.Variant[String]
	CallResult  = abi.Variant[Output]
)

const (
	FailureInvalidInput = iota
	FailureError
)

const (
	ResultOK = iota
	ResultError
)
