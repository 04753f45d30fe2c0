package top

import "strings"

// move is what a key asks for.
type move int

const (
	lineUp move = iota + 1
	lineDown
	pageUp
	pageDown
	toTop
	toBottom
	toLeft
	toRight
	quitting
)

// letters has the keys of less, which every terminal can send. Ctrl-C, Ctrl-D and Ctrl-\ quit too.
var letters = map[byte]move{
	'k': lineUp, 'j': lineDown, '\r': lineDown, 'b': pageUp, ' ': pageDown, 'f': pageDown, 'g': toTop, 'G': toBottom,
	'h': toLeft, 'l': toRight, 'q': quitting, 'Q': quitting, 0x03: quitting, 0x04: quitting, 0x1c: quitting,
}

// sequences has what follows ESC [ or ESC O for the arrows, Page Up, Page Down, Home and End.
var sequences = map[string]move{
	"A": lineUp, "B": lineDown, "C": toRight, "D": toLeft, "5~": pageUp, "6~": pageDown,
	"H": toTop, "1~": toTop, "7~": toTop, "F": toBottom, "4~": toBottom, "8~": toBottom,
}

// parseKeys returns the moves in what was typed, and the beginning of a sequence whose rest has yet to come.
func parseKeys(typed string) (moves []move, rest string) {
	const escape, longest = 0x1b, 16
	for typed != "" {
		m, length := letters[typed[0]], 1
		if typed == "\x1b" {
			return moves, typed
		}
		if typed[0] == escape && (typed[1] == '[' || typed[1] == 'O') {
			after := strings.TrimLeft(typed[2:], "0123456789;")
			if after == "" && len(typed) < longest {
				return moves, typed
			}
			if length = len(typed) - len(after); after != "" && after[0] >= '@' {
				length++
			}
			m = sequences[typed[2:length]]
		}
		if typed = typed[length:]; m != 0 {
			moves = append(moves, m)
		}
	}
	return moves, ""
}
