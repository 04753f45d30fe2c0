// Package table decides which rows and columns a table has, and package columnar encodes them.
//
// The lossless table has a row for each sample and a column for each hardware instance. Other tables are summed
// over instances, XCCs or time, cut to some rows and columns, laid out with one value in each row, or made a part
// of a dataset. Two more list a recording's kernels and ranges.
//
// New works out a Schema from a header and Options, and NewWriter returns the sink that fills it. One of three
// writers makes the rows: of samples, of each sample's sums, or of bins. A Framer presents their values as wide
// rows, which have the key columns and then every chosen value. Unless the table is lossless, a projection then
// turns those into the table's own rows and columns. Work is spread over all cores, but groups of rows are written
// in an order that follows from the records alone, so the file is the same for any number of workers.
package table
