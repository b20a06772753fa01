package protocol

import (
	"encoding/binary"
	"slices"
)

const (
	initialQuery  = 1
	overTCP       = 1
	overHTTP      = 2
	stageComplete = 2
)

// Query locates the parts of a Query packet. Its methods take the bytes of that
// packet, from its type on.
type Query struct {
	Format Format
	// TextSize is the length of the statement.
	TextSize uint64

	client   clientInfo
	settings span
	size     span // the field that holds TextSize
}

// clientInfo is what a Query says of its sender.
type clientInfo struct {
	isInitial     bool
	revision      Revision
	revisionField span
	quotaKey      span
}

// ReadQuery reads a Query after its type and stops before the statement's text,
// which may be too long to hold. The parameters follow the text.
func ReadQuery(r *Reader, revision Revision) Query {
	q := Query{Format: Format{Revision: revision}}
	r.text() // query id
	if revision >= withClientInfo {
		q.client = readClientInfo(r, revision)
	}
	q.settings.from = r.pos
	skipSettings(r, revision)
	q.settings.to = r.pos
	if revision >= withExternalRoles {
		r.text()
	}
	if revision >= withInterserverHash {
		r.text()
	}
	r.Uvarint() // stage
	compression := r.Uvarint()
	if compression > 1 {
		r.fail("a Query has %d as its compression flag", compression)
	}
	q.Format.Compressed = compression == 1
	q.size.from = r.pos
	q.TextSize = r.Uvarint()
	q.size.to = r.pos
	return q
}

func readClientInfo(r *Reader, revision Revision) (info clientInfo) {
	kind := r.uint8()
	if kind == 0 {
		return info
	}
	info.isInitial = kind == initialQuery
	r.skipTexts(3) // initial user, query id and address
	if revision >= withStartTime {
		r.Take(8)
	}
	via := r.uint8()
	switch via {
	case overTCP:
		r.skipTexts(3)   // OS user, host and client name
		r.skipNumbers(2) // version
		info.revision, info.revisionField = readRevision(r)
	case overHTTP:
		r.uint8() // method
		r.text()  // user agent
		if revision >= withForwardedFor {
			r.text()
		}
		if revision >= withReferer {
			r.text()
		}
	}
	if revision >= withQuotaKey {
		info.quotaKey = r.textSpan()
	}
	if revision >= withDistributedDepth {
		r.Uvarint()
	}
	if revision >= withVersionPatch && via == overTCP {
		r.Uvarint()
	}
	if revision >= withTraceContext && r.uint8() != 0 {
		r.Take(16 + 8) // trace and span
		r.text()
		r.uint8()
	}
	if revision >= withParallelReplicas {
		r.skipNumbers(3)
	}
	if revision >= withScriptPosition {
		r.skipNumbers(2)
	}
	if revision >= withJWT && r.uint8() != 0 {
		r.text()
	}
	if revision >= withClientAgent {
		r.text()
	}
	return info
}

// Lower does to the packet, in place, what Lowered did to the client's Hello: with
// validate_tcp_client_information a server refuses a query that differs from it.
// A secondary query describes the client of another server, and is not compared.
func (q Query) Lower(packet []byte, client Hello) {
	if !q.client.isInitial || q.client.revision != client.Revision || client.Told() == client.Revision {
		return
	}
	// The number keeps its width, with zeros at the top if it has to.
	field, rest := q.client.revisionField.of(packet), Newest
	for i := range field {
		field[i], rest = byte(rest)|0x80, rest>>7
	}
	field[len(field)-1] &^= 0x80
}

// WithTextSize copies the packet up to its text, for a statement of another size.
func (q Query) WithTextSize(packet []byte, size uint64) []byte {
	return binary.AppendUvarint(slices.Clone(packet[:q.size.from]), size)
}

// QuotaKey is the key that the client named for the query.
func (q Query) QuotaKey(packet []byte) string { return string(q.client.quotaKey.of(packet)) }

// Request is a query that the proxy sends itself. It is always an initial query,
// for which the server takes the user from the login and not from the packet.
type Request struct {
	ID, Text, QuotaKey string
	Client             Hello
	Settings           []byte // from Query.Settings
}

// AppendQuery writes a Query packet. AppendEndOfData has to follow it.
func AppendQuery(b []byte, f Format, q Request) []byte {
	b = appendText(append(b, ClientQuery), q.ID)
	if f.Revision >= withClientInfo {
		b = appendClientInfo(b, f.Revision, q)
	}
	b = append(append(b, q.Settings...), 0)
	if f.Revision >= withExternalRoles {
		b = appendText(b, "\x00") // an empty list
	}
	if f.Revision >= withInterserverHash {
		b = append(b, 0)
	}
	b = append(b, stageComplete, 0)
	if f.Compressed {
		b[len(b)-1] = 1
	}
	b = appendText(b, q.Text)
	if f.Revision >= withParameters {
		b = append(b, 0)
	}
	return b
}

// appendClientInfo repeats the name, version and revision of the lowered Hello, since
// the server may compare them. A Hello has no patch number.
func appendClientInfo(b []byte, revision Revision, q Request) []byte {
	zeros := func(since Revision, n int) {
		if revision >= since {
			b = append(b, make([]byte, n)...)
		}
	}
	b = appendText(append(b, initialQuery, 0, 0), "0.0.0.0:0")
	zeros(withStartTime, 8)
	b = appendText(append(b, overTCP, 0, 0), q.Client.Name)
	for _, n := range []uint64{q.Client.Major, q.Client.Minor, uint64(q.Client.Told())} {
		b = binary.AppendUvarint(b, n)
	}
	if revision >= withQuotaKey {
		b = appendText(b, q.QuotaKey)
	}
	zeros(withDistributedDepth, 1)
	zeros(withVersionPatch, 1)
	zeros(withTraceContext, 1)
	zeros(withParallelReplicas, 3)
	zeros(withScriptPosition, 2)
	zeros(withJWT, 1)
	zeros(withClientAgent, 1)
	return b
}

// SkipTablesStatus reads a TablesStatusRequest after its type.
func SkipTablesStatus(r *Reader) { r.skipTexts(2 * r.Uvarint()) }

// SkipUUIDs reads a list of parts, from either side, after its type.
func SkipUUIDs(r *Reader) { r.skipArray(r.Uvarint(), 16) }
