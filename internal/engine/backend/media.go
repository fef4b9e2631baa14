package backend

// MaxMediaBytes bounds one image, document or recording.
const MaxMediaBytes = 20 << 20

// Parted is a value with its media taken out.
type Parted struct {
	Media []Media
	// Around is the value's JSON, cut at each of Media, so it has one piece more. It is empty if the
	// value is media itself, or a list of nothing else.
	Around []string
}

// Media is an image, a document or a recording inside a value.
type Media struct {
	// Name is the ID that the program chose for it, if any. Path leads to it, as in "_legs_1_map".
	Name, Path string
	// Type is a media type, such as image/png.
	Type string
	Data []byte
}
