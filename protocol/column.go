package protocol

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
)

// How a column's values are laid out.
const (
	layoutPlain      = 0
	layoutSparse     = 1
	layoutReplicated = 4
)

// maxRows bounds a block whose values we keep. A sparse column can claim any
// number of rows in a few bytes.
const maxRows = 1 << 20

// integerSize is 0 for a type that is not stored as an integer of up to 8 bytes.
func integerSize(typeName []byte) uint64 {
	name, _, _ := bytes.Cut(typeName, []byte("("))
	switch string(name) {
	case "UInt8", "Int8", "Enum8", "Bool":
		return 1
	case "UInt16", "Int16":
		return 2
	case "UInt32", "Int32", "DateTime":
		return 4
	case "UInt64", "Int64":
		return 8
	}
	return 0
}

// skipColumn knows the types of Log and ProfileEvents packets.
func skipColumn(r *Reader, typeName []byte, rows uint64) {
	if size := integerSize(typeName); size > 0 {
		r.skipArray(rows, size)
	} else if string(typeName) == "String" {
		r.skipTexts(rows)
	} else {
		r.fail("a column has the type %.100q", string(typeName))
	}
}

// readColumn gives exactly rows values, or fails.
func readColumn(r *Reader, typeName string, layout byte, rows uint64) []string {
	switch {
	case rows > maxRows:
		r.fail("a block has %d rows", rows)
	case layout == layoutPlain:
		return readValues(r, typeName, rows)
	case layout == layoutSparse:
		return readSparse(r, typeName, rows)
	case layout == layoutReplicated:
		r.Uvarint() // rows again
		indexes := readIndexes(r, uint64(r.uint8()), rows)
		return pick(r, readValues(r, typeName, r.Uvarint()), indexes)
	default:
		r.fail("a column has the serialization %d", layout)
	}
	return nil
}

func readValues(r *Reader, typeName string, n uint64) []string {
	if inner, ok := strings.CutPrefix(typeName, "LowCardinality("); ok {
		return readDictionary(r, strings.TrimSuffix(inner, ")"), n)
	}
	if inner, ok := strings.CutPrefix(typeName, "Nullable("); ok && !strings.HasPrefix(inner, "Nullable(") {
		return readNullable(r, strings.TrimSuffix(inner, ")"), n)
	}
	size := integerSize([]byte(typeName))
	if strings.HasPrefix(typeName, "Enum8(") {
		return enumNames(typeName, readValues(r, "Int8", n))
	}
	if typeName != "String" && (size == 0 || !strings.Contains(typeName, "Int") || strings.Contains(typeName, "(")) {
		r.fail("a column has the type %.100q, which is neither String nor an integer", typeName)
	}
	var values []string
	for ; n > 0 && r.err == nil; n-- {
		switch unused := 64 - 8*size; {
		case size == 0:
			values = append(values, string(r.text()))
		case typeName[0] == 'U':
			values = append(values, strconv.FormatUint(r.fixed(size), 10))
		default:
			values = append(values, strconv.FormatInt(int64(r.fixed(size)<<unused)>>unused, 10))
		}
	}
	return values
}

// readNullable gives "" for NULL.
func readNullable(r *Reader, typeName string, n uint64) []string {
	nulls := readIndexes(r, 1, n)
	values := readValues(r, typeName, n)
	for i := range min(len(nulls), len(values)) {
		if nulls[i] != 0 {
			values[i] = ""
		}
	}
	return values
}

// enumNames is for a type whose names are plain words.
func enumNames(typeName string, values []string) []string {
	for i, value := range values {
		if match := regexp.MustCompile(`'(\w*)' = ` + value + `[,)]`).FindStringSubmatch(typeName); match != nil {
			values[i] = match[1]
		}
	}
	return values
}

// readSparse reads the lengths of the runs of defaults, then the other values.
func readSparse(r *Reader, typeName string, rows uint64) []string {
	const lastRun = 1 << 62
	var places []uint64
	for at := uint64(0); r.err == nil; at++ {
		run := r.Uvarint()
		if run&lastRun != 0 {
			break
		}
		if at += run; run >= rows || at >= rows {
			r.fail("a sparse column has more than its %d rows", rows)
		}
		places = append(places, at)
	}
	others := readValues(r, typeName, uint64(len(places)))
	if r.err != nil {
		return nil
	}
	values := make([]string, rows)
	if typeName != "String" {
		for i := range values {
			values[i] = "0"
		}
	}
	for i, at := range places {
		values[at] = others[i]
	}
	return values
}

func readDictionary(r *Reader, typeName string, rows uint64) []string {
	if strings.Contains(typeName, "(") {
		r.fail("a column has the type LowCardinality(%.100s)", typeName)
		return nil
	}
	r.Take(8) // version
	indexSize := uint64(1) << (r.fixed(8) & 3)
	keys := readValues(r, typeName, r.fixed(8))
	r.Take(8) // rows again
	return pick(r, keys, readIndexes(r, indexSize, rows))
}

func readIndexes(r *Reader, size, rows uint64) []uint64 {
	if size == 0 || size > 8 {
		r.fail("a column has indexes of %d bytes", size)
	}
	var indexes []uint64
	for ; rows > 0 && r.err == nil; rows-- {
		indexes = append(indexes, r.fixed(size))
	}
	return indexes
}

func pick(r *Reader, keys []string, indexes []uint64) []string {
	values := make([]string, len(indexes))
	for i, index := range indexes {
		if index >= uint64(len(keys)) {
			r.fail("a column has the index %d for %d values", index, len(keys))
			return nil
		}
		values[i] = keys[index]
	}
	return values
}
