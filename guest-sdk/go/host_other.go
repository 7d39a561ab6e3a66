//go:build !wasip1

package flatrun

// These let a program compile for the author's own machine, where editors, go vet and go test look at it.

const noHost = "only a program that flatrun runs has a session to read: test it with `flatrun test`"

func readValue(string) JSON { panic(noHost) }

func readEntries(string, *string, uint32) []Entry[JSON] { panic(noHost) }

func readCells(uint64, uint32) []Cell { panic(noHost) }

func readBlob(string, uint64, uint32) ([]byte, bool) { panic(noHost) }
