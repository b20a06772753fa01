package protocol

import (
	"encoding/binary"
	"slices"
	"strings"
)

const exceptionName = "DB::Exception"

// Exception is a server's error. Message has no "DB::Exception: " before it.
type Exception struct {
	Code    int32
	Message string
}

// ReadException reads an Exception after its type.
func ReadException(r *Reader) Exception {
	code, message := skipException(r)
	return Exception{Code: code, Message: strings.TrimPrefix(string(message.of(r.buf)), exceptionName+": ")}
}

func skipException(r *Reader) (code int32, message span) {
	code = int32(r.fixed(4))
	r.text() // name
	message = r.textSpan()
	r.text()             // stack trace
	for r.uint8() != 0 { // old servers nest the causes
		r.Take(4)
		r.skipTexts(3)
	}
	return code, message
}

// WithoutInException copies an Exception packet, with a text taken out of its message.
func WithoutInException(packet []byte, text string) []byte {
	var r Reader
	r.Reset(packet, nil)
	r.Uvarint()
	r.Take(4) // code
	r.text()  // name
	from := r.pos
	message := strings.ReplaceAll(string(r.text()), text, "")
	return slices.Concat(packet[:from], appendText(nil, message), packet[r.pos:])
}

// AppendException writes an Exception packet.
func AppendException(b []byte, e Exception) []byte {
	b = binary.LittleEndian.AppendUint32(append(b, ServerException), uint32(e.Code))
	b = appendText(appendText(b, exceptionName), exceptionName+": "+e.Message)
	return append(b, 0, 0) // no stack trace, no cause
}

func progressFields(revision Revision) int {
	n := 3
	if revision >= withWrittenRows {
		n += 2
	}
	if revision >= withElapsedTime {
		n++
	}
	if revision >= withTotalBytes {
		n++
	}
	return n
}

// AppendProgress writes a Progress packet that adds nothing to the counts.
func AppendProgress(b []byte, revision Revision) []byte {
	return append(append(b, ServerProgress), make([]byte, progressFields(revision))...)
}

// SkipServerPacket reads a packet after its type. It reports false, and reads
// nothing, for a type that it cannot step over, which includes all with results.
func SkipServerPacket(r *Reader, kind uint64, f Format) bool {
	if f.Revision < withCompressedLogs {
		f.Compressed = false
	}
	switch kind {
	case ServerPong, ServerEndOfStream:
	case ServerException:
		skipException(r)
	case ServerProgress:
		r.skipNumbers(progressFields(f.Revision))
	case ServerProfileInfo:
		skipProfileInfo(r, f.Revision)
	case ServerLog, ServerProfileEvents:
		SkipBlock(r, f)
	case ServerTableColumns:
		skipTableColumns(r, f)
	case ServerPartUUIDs:
		SkipUUIDs(r)
	case ServerTimezone:
		r.text()
	default:
		return false
	}
	return true
}

func skipProfileInfo(r *Reader, revision Revision) {
	r.skipNumbers(3) // rows, blocks, bytes
	r.uint8()
	r.Uvarint() // rows before LIMIT
	r.uint8()
	if revision >= withAggregationRows {
		r.uint8()
		r.Uvarint()
	}
}

func skipTableColumns(r *Reader, f Format) {
	if !f.Compressed {
		r.skipTexts(2)
		return
	}
	inner := openFrames(r)
	inner.skipTexts(2)
	inner.finish()
}
