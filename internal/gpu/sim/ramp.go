package sim

import "hash/crc32"

// hollow is what runs while a kernel's waves have yet to start or have left: the GPU is busy, and moves nothing.
var hollow = &kernel{name: "hollow", active: 1e-9}

// ramp is how one call's load comes and goes. It rises with the square of the time until full, stays there until
// drain, and then falls with the cube of the time that is left. The curves are invented. The time that they lose,
// 0.5 to 1 us at the beginning and 1.5 to 3 us at the end, is what kernels lose on an NVIDIA H100.
type ramp struct {
	begin, full, drain, end float64
}

// slopes are the nanoseconds that a kernel takes to rise and to fall.
type slopes struct{ rise, fall float64 }

// slopesOf gives each kernel slopes of its own, by its name.
func slopesOf(name string) slopes {
	if name == "" {
		return slopes{}
	}
	hash := crc32.ChecksumIEEE([]byte(name))
	return slopes{rise: 750 + float64(hash%751), fall: 2000 + float64(hash>>16%2001)}
}

// over returns the ramp of a call. A short call spends three quarters of its time on its slopes.
func (s slopes) over(beginNs, endNs int64) ramp {
	begin, end := float64(beginNs), float64(endNs)
	if most := 0.75 * (end - begin); s.rise+s.fall > most {
		scale := most / (s.rise + s.fall)
		s = slopes{s.rise * scale, s.fall * scale}
	}
	return ramp{begin, begin + s.rise, end - s.fall, end}
}

// steady reports whether the load is full all the way between two times.
func (r *ramp) steady(from, to float64) bool { return from >= r.full && to <= r.drain }

// lost returns how many nanoseconds of the full load are missing between two times within the call.
func (r *ramp) lost(from, to float64) (ns float64) {
	if from < r.full && r.full > r.begin {
		a, b, rise := from-r.begin, min(to, r.full)-r.begin, r.full-r.begin
		ns += b - a - (b*b*b-a*a*a)/(3*rise*rise)
	}
	if to > r.drain && r.end > r.drain {
		a, b, fall := r.end-to, r.end-max(from, r.drain), r.end-r.drain
		ns += b - a - (b*b*b*b-a*a*a*a)/(4*fall*fall*fall)
	}
	return max(ns, 0)
}
