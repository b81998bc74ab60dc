package gitdir

import (
	"bufio"
	"compress/zlib"
	"context"
	"crypto/sha1" //nolint:gosec // Git's format has it.
	"encoding/binary"
	"hash/crc32"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	gitbinary "github.com/go-git/go-git/v5/utils/binary"
)

// The first byte of a pack's entry has its type in these bits. Each byte of its header but the last has the top bit.
const (
	typeShift = 4
	typeBits  = 7 << typeShift
	moreBit   = 0x80
)

// Packs is any number of packs in one file. They may be thin, and may repeat objects.
type Packs struct {
	File io.ReaderAt
	// Objects names one entry for each object, by its offset. The base of each delta is among the objects.
	Objects map[int64]plumbing.Hash
	// HashAt names the object of another entry.
	HashAt func(offset int64) (plumbing.Hash, error)
}

// WritePack writes the objects as one pack. It takes over their deltas and their compression.
func (p Packs) WritePack(ctx context.Context, to io.Writer) (*idxfile.MemoryIndex, error) {
	sum, crc, index := sha1.New(), crc32.NewIEEE(), new(idxfile.Writer) //nolint:gosec // Git's format has it.
	buffered := bufio.NewWriter(to)
	out := io.MultiWriter(buffered, sum, crc)
	start := binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(len(p.Objects))) //nolint:gosec // A copy has far fewer.
	if _, err := out.Write(start); err != nil {
		return nil, err
	}
	entries, position := &entryCopier{Packs: p, in: bufio.NewReader(nil), buffer: make([]byte, 32<<10)}, int64(len(start))
	for _, offset := range slices.Sorted(maps.Keys(p.Objects)) {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		crc.Reset()
		size, err := entries.copy(out, offset)
		if err != nil {
			return nil, err
		}
		index.Add(p.Objects[offset], uint64(position), crc.Sum32()) //nolint:gosec // It is not negative.
		position += size
	}
	checksum := plumbing.Hash(sum.Sum(nil))
	_, _ = buffered.Write(checksum[:]) // Flush has the error.
	if err := buffered.Flush(); err != nil {
		return nil, err
	}
	if err := index.OnFooter(checksum); err != nil {
		return nil, err
	}
	return index.Index()
}

// entryCopier keeps its buffers from one entry to the next.
type entryCopier struct {
	Packs
	in       *bufio.Reader
	inflater io.Reader
	buffer   []byte
}

func (c *entryCopier) copy(to io.Writer, offset int64) (size int64, _ error) {
	entry := io.NewSectionReader(c.File, offset, math.MaxInt64-offset)
	c.in.Reset(entry)
	position := func() int64 {
		read, _ := entry.Seek(0, io.SeekCurrent) // That cannot fail.
		return read - int64(c.in.Buffered())
	}
	header, err := c.readHeader(offset)
	if err != nil {
		return 0, err
	}
	start := position()
	if err := c.skipContent(); err != nil {
		return 0, err
	}
	if _, err := to.Write(header); err != nil {
		return 0, err
	}
	size, err = io.CopyBuffer(to, io.NewSectionReader(entry, start, position()-start), c.buffer)
	return int64(len(header)) + size, err
}

// readHeader returns a header in which a delta names its base by hash, since offsets change.
func (c *entryCopier) readHeader(offset int64) (header []byte, _ error) {
	for len(header) == 0 || header[len(header)-1]&moreBit != 0 {
		next, err := c.in.ReadByte()
		if err != nil {
			return nil, err
		}
		header = append(header, next)
	}
	switch header[0] & typeBits >> typeShift {
	case byte(plumbing.REFDeltaObject):
		base, err := gitbinary.ReadHash(c.in)
		return append(header, base[:]...), err
	case byte(plumbing.OFSDeltaObject):
		distance, err := gitbinary.ReadVariableWidthInt(c.in)
		base, named := c.Objects[offset-distance]
		if err == nil && !named {
			base, err = c.HashAt(offset - distance)
		}
		header[0] = header[0]&^typeBits | byte(plumbing.REFDeltaObject)<<typeShift
		return append(header, base[:]...), err
	}
	return header, nil
}

// skipContent inflates it, since nothing else shows where it ends.
func (c *entryCopier) skipContent() (err error) {
	if used, ok := c.inflater.(zlib.Resetter); ok {
		err = used.Reset(c.in, nil)
	} else {
		c.inflater, err = zlib.NewReader(c.in)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, c.inflater)
	}
	return err
}
