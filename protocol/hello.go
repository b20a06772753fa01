package protocol

import (
	"encoding/binary"
	"slices"
	"strings"
)

// Hello is what either side says of itself. It never holds the password.
type Hello struct {
	Name         string
	Major, Minor uint64
	Revision     Revision
	// Signed marks a login between servers or by SSH key, where a signature
	// covers parts of the exchange.
	Signed bool

	revision span
}

func readHello(r *Reader) Hello {
	h := Hello{Name: string(r.text()), Major: r.Uvarint(), Minor: r.Uvarint()}
	h.Revision, h.revision = readRevision(r)
	return h
}

func readRevision(r *Reader) (Revision, span) {
	from := r.pos
	revision := Revision(r.Uvarint())
	return revision, span{from, r.pos}
}

// ReadClientHello reads a client's Hello after its type.
func ReadClientHello(r *Reader) Hello {
	h := readHello(r)
	r.text() // database
	user := string(r.text())
	h.Signed = user == " INTERSERVER SECRET " || strings.HasPrefix(user, " SSH KEY AUTHENTICATION ")
	r.text() // password
	return h
}

// ReadServerHello reads a server's Hello after its type. client is the revision
// that the server was told.
func ReadServerHello(r *Reader, client Revision) Hello {
	h := readHello(r)
	agreed := min(client, h.Revision)
	if agreed >= withReplicasVersion {
		r.Uvarint()
	}
	if agreed >= withTimezone {
		r.text()
	}
	if agreed >= withDisplayName {
		r.text()
	}
	if agreed >= withVersionPatch {
		r.Uvarint()
	}
	if agreed >= withChunks {
		r.skipTexts(2)
	}
	if agreed >= withPasswordRules {
		r.skipTexts(2 * r.Uvarint())
	}
	if agreed >= withNonce {
		r.Take(8)
	}
	if agreed >= withServerSettings {
		skipSettings(r, agreed)
	}
	if agreed >= withPlanVersion {
		r.Uvarint()
	}
	if agreed >= withClusterVersion {
		r.Uvarint()
	}
	return h
}

// Lowered copies the packet that h was read from, with a revision no higher
// than Newest, so that two newer peers agree on packets that we can read.
func (h Hello) Lowered(packet []byte) []byte {
	revision := binary.AppendUvarint(nil, uint64(min(h.Revision, Newest)))
	return slices.Concat(packet[:h.revision.from], revision, packet[h.revision.to:])
}

// Addendum ends the handshake. It says which sides send in chunks from now on.
type Addendum struct{ ClientChunks, ServerChunks bool }

// ReadAddendum reads what the client sends after the server's Hello, which at
// older revisions is nothing.
func ReadAddendum(r *Reader, revision Revision) Addendum {
	var a Addendum
	if revision >= withAddendum {
		r.text() // quota key
	}
	if revision >= withChunks {
		a.ClientChunks = strings.HasPrefix(string(r.text()), "chunked")
		a.ServerChunks = strings.HasPrefix(string(r.text()), "chunked")
	}
	if revision >= withReplicasVersion {
		r.Uvarint()
	}
	return a
}
