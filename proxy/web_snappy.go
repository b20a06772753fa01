package proxy

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/snappy"

	"github.com/chrefresh/chrefresh/protocol"
)

var errSnappyBlock = errors.New("a snappy block is larger than it may be")

// newSnappyReader takes both meanings that ClickHouse has given to "snappy": the
// framing format, and in older versions Hadoop's.
func newSnappyReader(body io.Reader) (io.Reader, error) {
	const streamIdentifier = 0xff // as the top of Hadoop's first length, that would be 4 GB
	buffered := bufio.NewReader(body)
	first, err := buffered.Peek(1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(first) == 0 || first[0] == streamIdentifier {
		return snappy.NewReader(buffered), nil
	}
	return &hadoopReader{from: buffered}, nil
}

// hadoopReader reads blocks. Each is the length of its content, and then as many
// compressed pieces as fill it, each after its own length.
type hadoopReader struct {
	from    io.Reader
	missing uint32 // of the block's content
	content []byte
}

func (r *hadoopReader) Read(p []byte) (int, error) {
	for len(r.content) == 0 {
		if r.missing == 0 {
			if err := binary.Read(r.from, binary.BigEndian, &r.missing); err != nil {
				return 0, err
			}
		} else if err := r.readPiece(); errors.Is(err, io.EOF) {
			return 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return 0, err
		}
	}
	n := copy(p, r.content)
	r.content = r.content[n:]
	return n, nil
}

func (r *hadoopReader) readPiece() error {
	var size uint32
	if err := binary.Read(r.from, binary.BigEndian, &size); err != nil {
		return err
	}
	var piece bytes.Buffer
	if _, err := io.CopyN(&piece, r.from, int64(size)); err != nil {
		return err
	}
	decoded, err := snappy.DecodedLen(piece.Bytes())
	if err != nil {
		return err
	}
	if decoded > int(min(r.missing, protocol.MaxWindow)) {
		return errSnappyBlock
	}
	r.missing -= uint32(decoded)
	r.content, err = snappy.Decode(nil, piece.Bytes())
	return err
}
