package chsql

// Column is a column's name and type.
type Column struct{ Name, Type string }

// SQL is the column as it goes into a column list.
func (c Column) SQL() string { return Identifier(c.Name) + " " + c.Type }

// NoRows is a query that has the columns and reads nothing.
func NoRows(columns []Column) string {
	return "SELECT " + List(columns, func(c Column) string {
		return "defaultValueOfTypeName(" + Literal(c.Type) + ") AS " + Identifier(c.Name)
	}) + " WHERE 0"
}

// InsertSelect copies columns by their names.
func InsertSelect(to Name, columns []string, from string) string {
	list := List(columns, Identifier)
	return "INSERT INTO " + to.SQL() + " (" + list + ") SELECT " + list + " FROM " + from
}
