package simd

// Lanes is one number for each of several problems that are solved side by side.
type Lanes [FloatLanes]float64

// Item is a value in a row of a sparse matrix, with its column.
type Item struct {
	Column int32
	Value  float64
}

// Unknown is one variable, with its equation, in several linear systems that have the same matrix. Each system has a
// lane.
type Unknown struct {
	// Target is the right-hand side, and Least the lower bound. Relaxation is the factor of each step, or 0 to hold
	// the unknown where it is.
	Target, Least, Relaxation Lanes
	// Column is its position. Diagonal is its item on the diagonal, and Others has the rest of its row.
	Column   int
	Diagonal float64
	Others   []Item
}

// Relaxer solves such systems by projected successive over-relaxation.
type Relaxer struct {
	// x is the solutions so far. They begin at zero.
	x        []Lanes
	unknowns []Unknown
}

// NewRelaxer keeps the unknowns, which must not change. The columns that have none stay at zero.
func NewRelaxer(columns int, unknowns []Unknown) *Relaxer {
	r := &Relaxer{Zeros[Lanes](columns), unknowns}
	for i := range unknowns {
		_ = r.x[unknowns[i].Column]
		for _, it := range unknowns[i].Others {
			_ = r.x[it.Column]
		}
	}
	return r
}

// Solution returns that of one lane so far.
func (r *Relaxer) Solution(lane int) []float64 {
	x := make([]float64, len(r.x))
	for column := range x {
		x[column] = r.x[column][lane]
	}
	return x
}

// Sweep improves each unknown once, in the lanes where active is 1 and not 0. It returns the sum of the squares of the
// steps, each weighted by its diagonal.
func (r *Relaxer) Sweep(active Lanes) (gain Lanes) {
	if len(r.unknowns) > 0 {
		sweep(r.x, r.unknowns, &active, &gain)
	}
	return gain
}

// sweepGo keeps two sums of each row, as the vector code does so that no addition waits for the one before it.
func sweepGo(x []Lanes, unknowns []Unknown, active, gain *Lanes) {
	for lane, on := range active {
		for i := 0; on != 0 && i < len(unknowns); i++ {
			u := &unknowns[i]
			var sum, other float64
			for _, it := range u.Others {
				sum, other = other, sum+float64(it.Value*x[it.Column][lane])
			}
			old := x[u.Column][lane]
			wanted := float64((u.Target[lane] - (sum + other)) * (1 / u.Diagonal))
			next := old + float64(u.Relaxation[lane]*(wanted-old))
			if u.Least[lane] > next {
				next = u.Least[lane]
			}
			x[u.Column][lane] = next
			gain[lane] += float64((next - old) * (next - old) * u.Diagonal)
		}
	}
}
