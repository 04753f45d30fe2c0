package rocpd

import (
	"fmt"
	"slices"
	"strings"
)

// field is a column of a view, and where its value goes. A column that is missing or null gives zero.
type field struct {
	column   string
	into     any
	required bool
	formula  string // to select in place of the column
}

func need(column string, into any) field { return field{column: column, into: into, required: true} }

func may(column string, into any) field { return field{column: column, into: into} }

// member is a key of the JSON in a view's extdata.
func member(key string, into any) field {
	formula := "CASE WHEN json_valid(extdata) THEN json_extract(extdata, '$." + key + "') END"
	return field{column: "extdata", into: into, formula: formula}
}

// scan calls row for each of a view, which has none if it is missing. clause may filter or order them.
func (d *Database) scan(view, clause string, fields []field, row func() error) error {
	columns, err := d.list("SELECT name FROM pragma_table_info('" + view + "')")
	if len(columns) == 0 || err != nil {
		return err
	}
	var selected []string
	var into []any
	for _, f := range fields {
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
	return d.each("SELECT "+strings.Join(selected, ", ")+" FROM "+view+" "+clause, into, row)
}
