// Package columnar encodes tables as Parquet, Arrow or CSV.
//
// Its input is frames: some rows of a table, held as columns. A Format makes groups, which are Parquet's row
// groups, Arrow's record batches or lines of text. Frames are appended to a group, the group is sealed, and the
// Format commits it to the file. Groups can be filled and sealed on several goroutines at once; a Writer does it
// all on one.
//
// Parquet's pages are encoded here, because that is where a conversion spends its time. Arrow's library makes the
// metadata of both binary formats. If the disk fills, a file gives up its last groups to make room for its footer,
// so that it can still be read.
package columnar
