package python

import (
	"context"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/value"
)

// MediaFiles is where a run's media come from and go to. The worker itself may reach neither.
type MediaFiles interface {
	ReadMedia(name string) ([]byte, error)
	DownloadMedia(ctx context.Context, url string) (data []byte, contentType string, err error)
	SaveMedia(name string, data []byte) (path string, err error)
}

// pieceSize is how much of a medium goes in one frame. Media may be larger than any value, and
// base64 adds a third.
func (b *Backend) pieceSize() int { return max(min(b.Meter.ValueBytes/2, 1<<20), 1) }

// A delivery is what is left to hand to the worker of a medium that it has loaded.
type delivery struct{ rest []byte }

// mediaCallback loads or saves a medium. A load gives a delivery, and the type that a server stated.
func (b *Backend) mediaCallback(args []value.Value) ([]value.Value, error) {
	verb, _ := args[0].(string)
	name, isName := references(args).get(1).(string)
	lent, _ := references(args).get(1).(loan)
	switch d, isDelivery := lent.lent.(*delivery); {
	case verb == "read" && isName:
		data, err := b.Media.ReadMedia(name)
		return []value.Value{loan{&delivery{data}}, ""}, err
	case verb == "download" && isName:
		data, contentType, err := b.Media.DownloadMedia(b.ctx, name)
		return []value.Value{loan{&delivery{data}}, fault.Clip(contentType, maxName)}, err
	case verb == "next" && isDelivery:
		n := min(len(d.rest), b.pieceSize())
		piece := value.Bytes(d.rest[:n])
		d.rest = d.rest[n:]
		return []value.Value{piece}, nil
	case verb == "save" && isName && len(args) == 3:
		data, err := b.mediaData(args[2])
		if err != nil {
			return nil, err
		}
		path, err := b.Media.SaveMedia(name, data)
		return []value.Value{path}, err
	default:
		return nil, b.miscalled()
	}
}

// mediaData fetches the bytes of a medium from the worker.
func (b *Backend) mediaData(medium value.Value) (data []byte, err error) {
	for len(data) <= backend.MaxMediaBytes {
		if err := b.Meter.Step(); err != nil {
			return nil, err
		}
		piece, err := one[value.Bytes](b, "media piece", medium, len(data), b.pieceSize())
		if data = append(data, piece...); err != nil || len(piece) < b.pieceSize() && len(data) <= backend.MaxMediaBytes {
			return data, err
		}
	}
	return nil, fault.New(fault.InvalidValue, "media may have at most %d bytes", backend.MaxMediaBytes)
}

var mediaType = regexp.MustCompile(`^(image/(png|jpeg|gif|webp)|application/(pdf|json)|(text|audio|video)/[a-z0-9.+-]{1,60})$`)

// Part takes the media out of v.
func (b *Backend) Part(v value.Value) (parted backend.Parted, err error) {
	if isScalar(v) {
		data, err := b.JSON(v)
		return backend.Parted{Around: []string{string(data)}}, err
	}
	// The results are a number of pieces, those pieces, and then four values for each medium.
	const fields = 4
	results, err := b.do("part", v)
	if err != nil {
		return parted, err
	}
	count, ok := references(results).get(0).(*big.Int)
	if !ok || !count.IsInt64() || !within(count.Int64(), 0, int64(len(results)-1)) {
		return parted, b.misanswered("part")
	}
	pieces, rest := results[1:1+count.Int64()], results[1+count.Int64():]
	if parted.Around, ok = allOf[string](pieces); !ok || len(rest)%fields != 0 || !surrounds(parted.Around, len(rest)/fields) {
		return parted, b.misanswered("part")
	}
	for medium := range slices.Chunk(rest, fields) {
		words, ok := allOf[string](medium[1:])
		if !ok || !mediaType.MatchString(words[2]) {
			return parted, b.misanswered("part")
		}
		m := backend.Media{Name: fault.Clip(words[0], maxName), Path: fault.Clip(words[1], maxName), Type: words[2]}
		if m.Data, err = b.mediaData(medium[0]); err != nil {
			return parted, err
		}
		if isText := strings.HasPrefix(m.Type, "text/") || m.Type == "application/json"; isText && !utf8.Valid(m.Data) {
			return parted, b.misanswered("part")
		}
		parted.Media = append(parted.Media, m)
	}
	return parted, nil
}

// surrounds reports whether pieces can be the Around of so many media.
func surrounds(pieces []string, media int) bool {
	if len(pieces) == 0 {
		return media > 0
	}
	_, err := value.ParseVerbatim([]byte(strings.Join(pieces, "{}")), value.MaxDepth)
	return err == nil && len(pieces) == media+1
}
