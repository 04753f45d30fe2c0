package capture

// Collective is what an imported trace says of a kernel that exchanges data between ranks. A capture does not
// store it.
type Collective struct {
	// BeginNs and EndNs are those of the kernel, and identify it.
	BeginNs, EndNs int64
	Exchange
}

// Exchange is what like collectives have in common. Whatever is unknown is zero.
type Exchange struct {
	// Name is the operation, such as "allreduce".
	Name string
	// Bytes is the larger of one rank's input and output.
	Bytes int64
	// Ranks is how many take part, and Group tells them from any other set of ranks.
	Ranks int
	Group string
}
