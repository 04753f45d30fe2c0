// Package aqlprofile turns a list of counter events into the layout of an SPM sample, and into the packets that
// start and stop sampling. It is a counterpart of AMD's library of the same name, and does no I/O.
//
// SPM, the streaming performance monitor, writes a sample of the selected counters at a fixed interval. Each
// XCC (one compute die of a GPU) has its own monitor. A block is a kind of hardware unit, such as the L2 cache
// (TCC), and each instance of a block has a few slots, which count one event each. Some blocks exist once in
// each shader engine (SE), and the rest are global to the XCC. A sample, which AMD calls a segment, has a
// global part followed by a part for each shader engine.
//
// Plan gives every event a slot and a place in the sample, and returns a Layout. Layout.Columns says where each
// value lies, for a decoder. Layout.Start and Layout.Stop return the PM4 commands that program the GPU, and
// Packet wraps such commands in an AQL packet, which is what a user-mode queue accepts. The commands match
// those of AMD's packet builder dword for dword.
package aqlprofile
