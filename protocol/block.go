package protocol

import "encoding/binary"

// maxEmptyBlock is more than any block without columns takes.
const maxEmptyBlock = 64

func readBlockSize(r *Reader) (columns, rows uint64) {
	for r.err == nil {
		switch field := r.Uvarint(); field {
		case 0:
			return r.Uvarint(), r.Uvarint()
		case 1: // overflows
			r.uint8()
		case 2: // bucket
			r.Take(4)
		case 3: // buckets out of order
			r.skipArray(r.Uvarint(), 4)
		default:
			r.fail("a block has the unknown field %d", field)
		}
	}
	return 0, 0
}

// ReadEndOfData reads a client's Data packet after its type, and reports whether
// it is the empty one that ends tables or rows. If not, r stops inside it.
func ReadEndOfData(r *Reader, f Format) bool {
	r.text() // table
	if !f.Compressed {
		columns, _ := readBlockSize(r)
		return columns == 0 && r.err == nil
	}
	if _, content := peekFrame(r); content > maxEmptyBlock {
		return false
	}
	inner := openFrames(r)
	if columns, _ := readBlockSize(&inner.Reader); columns > 0 {
		inner.close()
		return false
	}
	inner.finish()
	return r.err == nil
}

// SkipBlock reads a server's packet of rows after its type. The block must be a
// header, which has no rows, or have plain columns only.
func SkipBlock(r *Reader, f Format) { readData(r, f, nil) }

// ReadRows is SkipBlock, but appends each row, as text, to rows.
func ReadRows(r *Reader, f Format, rows [][]string) [][]string {
	var columns [][]string
	readData(r, f, &columns)
	return appendRows(r, rows, columns)
}

// ParseNative gives the rows of a result in the format Native, as it comes over
// HTTP: blocks of the oldest layout, with nothing around them.
func ParseNative(result []byte) (rows [][]string, err error) {
	var r Reader
	for r.Reset(result, nil); r.err == nil && r.pos < len(result); {
		var columns [][]string
		readColumns(&r, 0, r.Uvarint(), r.Uvarint(), &columns)
		rows = appendRows(&r, rows, columns)
	}
	return rows, r.err
}

func appendRows(r *Reader, rows, columns [][]string) [][]string {
	if r.err != nil || len(columns) == 0 {
		return rows
	}
	for i := range columns[0] {
		row := make([]string, len(columns))
		for j, column := range columns {
			row[j] = column[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func readData(r *Reader, f Format, out *[][]string) {
	r.text() // table
	if !f.Compressed {
		readBlock(r, f.Revision, out)
		return
	}
	inner := openFrames(r)
	readBlock(&inner.Reader, f.Revision, out)
	inner.finish()
}

func readBlock(r *Reader, revision Revision, out *[][]string) {
	columns, rows := readBlockSize(r)
	readColumns(r, revision, columns, rows, out)
}

// readTypeName fails early on what is no name. A setting makes the server send
// types in a binary form, whose first byte is not a length to wait for.
func readTypeName(r *Reader) span {
	size, from := r.Uvarint(), r.pos
	for _, letters := range [...]string{"AZ", "Az"} {
		if c := r.uint8(); size < 2 || c < letters[0] || c > letters[1] {
			r.fail("a column's type is not a name")
			return span{}
		}
	}
	r.Take(size - 2)
	return span{from, r.pos}
}

func readColumns(r *Reader, revision Revision, columns, rows uint64, out *[][]string) {
	for ; columns > 0 && r.err == nil; columns-- {
		r.text() // name
		typeName := readTypeName(r)
		layout := byte(layoutPlain)
		if revision >= withSerialization && r.uint8() != 0 {
			layout = r.uint8()
			if out == nil { // a Tuple has further layouts, one for each element
				r.fail("a column has a custom serialization")
			}
		}
		switch {
		case rows == 0:
		case out == nil:
			skipColumn(r, typeName.of(r.buf), rows)
		default:
			*out = append(*out, readColumn(r, string(typeName.of(r.buf)), layout, rows))
		}
	}
}

// AppendEndOfData writes the empty Data packet that follows a client's tables.
func AppendEndOfData(b []byte, f Format) []byte { return AppendTable(b, f, "", nil, nil) }

// AppendTable writes a client's Data packet in which every column is a String.
// A row that is too short ends in empty strings.
func AppendTable(b []byte, f Format, name string, columns []string, rows [][]string) []byte {
	b = appendText(append(b, ClientData), name)
	if f.Compressed {
		return AppendFrames(b, appendBlock(nil, f.Revision, columns, rows))
	}
	return appendBlock(b, f.Revision, columns, rows)
}

func appendBlock(b []byte, revision Revision, columns []string, rows [][]string) []byte {
	b = append(b, 1, 0, 2, 0xff, 0xff, 0xff, 0xff, 0) // no overflows, no bucket
	b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(len(columns))), uint64(len(rows)))
	for i, column := range columns {
		b = appendText(appendText(b, column), "String")
		if revision >= withSerialization {
			b = append(b, 0)
		}
		for _, row := range rows {
			if i < len(row) {
				b = appendText(b, row[i])
			} else {
				b = append(b, 0)
			}
		}
	}
	return b
}
