package columnar

// gather is an io.Writer that collects pieces for Output.WriteAll. It copies what it is given,
// except for buffers that were lent to it, so that a library can frame our data without moving it.
type gather struct {
	Pieces [][]byte
	size   int64
	lent   map[*byte]bool
	copies []byte
}

// Lend promises that b stays as it is until Reset.
func (g *gather) Lend(b []byte) {
	if g.lent == nil {
		g.lent = map[*byte]bool{}
	}
	if len(b) > 0 {
		g.lent[&b[0]] = true
	}
}

func (g *gather) Write(b []byte) (int, error) {
	if len(b) == 0 {
		return 0, nil
	}
	if !g.lent[&b[0]] {
		g.copies = append(g.copies, b...) // earlier pieces keep the old array if this one grows
		b = g.copies[len(g.copies)-len(b):]
	}
	g.Pieces = append(g.Pieces, b)
	g.size += int64(len(b))
	return len(b), nil
}

// Tell returns the bytes written so far.
func (g *gather) Tell() int64 { return g.size }

// Reset forgets the pieces and the loans.
func (g *gather) Reset() {
	clear(g.Pieces)
	clear(g.lent)
	g.Pieces = g.Pieces[:0]
	g.copies = g.copies[:0]
	g.size = 0
}
