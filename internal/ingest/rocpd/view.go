package rocpd

import (
	"fmt"
	"slices"
	"strings"
)

// field names a column of a view, and the variable that receives its value. An optional column that is missing,
// and any null, gives zero.
type field struct {
	column   string
	into     any
	required bool
	// formula, if set, is an SQL expression that is selected in place of the column.
	formula string
}

func required(column string, into any) field {
	return field{column: column, into: into, required: true}
}

func optional(column string, into any) field { return field{column: column, into: into} }

// fromExtdata returns a field for one key of the JSON object in a view's extdata column.
func fromExtdata(key string, into any) field {
	formula := "CASE WHEN json_valid(extdata) THEN json_extract(extdata, '$." + key + "') END"
	return field{column: "extdata", into: into, formula: formula}
}

// renamed has what version 4.1 of the format calls some columns.
var renamed = map[string]string{
	"agent_abs_index":     "agent_absolute_index",
	"src_agent_abs_index": "src_agent_absolute_index",
	"dst_agent_abs_index": "dst_agent_absolute_index",
	"vgpr_count":          "arch_vgpr_count",
	"lds_size":            "lds_block_size",
}

// scan fills the fields from each row of a view in turn, and calls row. A missing view has no rows. clause is
// appended to the query, to filter or limit it.
func (d *Database) scan(view, clause string, fields []field, row func() error) error {
	columns, err := d.list("SELECT name FROM pragma_table_info('" + view + "')")
	if len(columns) == 0 || err != nil {
		return err
	}
	var selected []string
	var into []any
	for _, f := range fields {
		if newer, known := renamed[f.column]; known && slices.Contains(columns, newer) {
			f.column = newer
		}
		if !slices.Contains(columns, f.column) {
			if f.required {
				return fmt.Errorf("%s has no column %s in its view %s, so this rocspm does not know its layout. "+
					"'rocpd convert --output-format csv' makes traces of it", d.name, f.column, view)
			}
			continue
		}
		value, zero := `"`+f.column+`"`, "0"
		if f.formula != "" {
			value = f.formula
		}
		if _, isText := f.into.(*string); isText {
			zero = "''"
		}
		selected = append(selected, "ifnull("+value+", "+zero+")")
		into = append(into, f.into)
	}
	if len(selected) == 0 {
		return nil
	}
	return d.forEachRow("SELECT "+strings.Join(selected, ", ")+" FROM "+view+" "+clause, into, row)
}
