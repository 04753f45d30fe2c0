// Package usage marks the errors that the user causes by what they ask for, as opposed to work that
// failed. The command line gives them their own exit status, and points to --help.
package usage

import "fmt"

// Error is the error for options that make no sense, in themselves or for a recording.
type Error struct{ error }

// Unwrap returns the cause.
func (e Error) Unwrap() error { return e.error }

// Errorf is fmt.Errorf for an Error.
func Errorf(format string, args ...any) error { return Error{fmt.Errorf(format, args...)} }
