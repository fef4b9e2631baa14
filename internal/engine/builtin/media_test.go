package builtin_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/enginetest"
)

const (
	png = "\x89PNG\r\n\x1a\ncat"
	gif = "GIF89a dog"
	pdf = "%PDF-1.7"
)

var album = []string{
	"quokka.png", png, "quokka2.png", png, "quokka.gif", gif, "quokka.pdf", pdf, "misnamed.txt", "\xff\xd8\xff!", "a.webp", "RIFF\n\x00\x00\x00WEBP",
	"quokka.md", "\uFEFF# <Hi> é", "quokka.json", "{}", "latin.txt", "caf\xe9", "fake.png", "text", "a.docx", "PK\x03\x04\x00",
	"a.wav", "RIFF", "a.mp4", "ftyp", ".env", "KEY=1",
}

func TestLoaders(t *testing.T) {
	everywhere(t, func(t *testing.T, at func(*testing.T, ...string) *place) {
		for code, want := range map[string]string{
			`[image(f).media_type for f in ["quokka.png", "quokka.gif", "misnamed.txt", "a.webp"]]`:    `["image/png","image/gif","image/jpeg","image/webp"]`,
			`[document(f).media_type for f in ["quokka.pdf", "quokka.md", "quokka.json", "fake.png"]]`: `["application/pdf","text/markdown","application/json","text/plain"]`,
			`[type(Media.from_path(f)).__name__ for f in ["a.wav", "a.mp4", "a.webp", "quokka.md"]]`:   `["Audio","Video","Image","Document"]`,

			`str(image(__import__("pathlib").Path("quokka.png")))`:                       `"<image quokka.png · image/png · 11 B>"`,
			`image("data:image/png;base64,iVBORw0KGgpjYXQ=") == image("quokka.png")`:     `true`,
			`document("data:text/csv;charset=utf-8,a%2Cb").data.decode()`:                `"a,b"`,
			`Document.from_bytes(b"<a/>", "application/xml").media_type`:                 `"text/xml"`,
			`Document.from_path("latin.txt", encoding="cp1252").data.decode()`:           `"café"`,
			`__import__("kedi").media.Image is Image`:                                    `true`,
			`[p := save(image("quokka.png"), "out/x"), image(p) == image("quokka.png")]`: `["$/out/x",true]`,
			`audio("a.wav").save("b.wav")`:                                               `"$/b.wav"`,

			`image("fake.png")`:                     "!ValueError fake.png is not a PNG",
			`image("quokka.pdf")`:                   "!ValueError not a PNG",
			`audio("a.mp4")`:                        "!ValueError not a WAV",
			`document("quokka.png")`:                "!ValueError not a PDF",
			`document("a.docx")`:                    "!ValueError convert it",
			`document("latin.txt")`:                 "!ValueError encoding",
			`image("data:image/png;base64,*")`:      "!ValueError base64",
			`image("s3://bucket/key")`:              "!ValueError http://",
			`image("none.png")`:                     "!FileNotFoundError none.png",
			`image("../x.png")`:                     "!PermissionError outside",
			`document(".env")`:                      "!PermissionError secrets",
			`save(image("quokka.png"), "../x")`:     "!PermissionError outside",
			`save(image("quokka.png"), ".env.x")`:   "!PermissionError secrets",
			`save("quokka.png", "x")`:               "!TypeError takes media",
			`video("a.mp4", fps=2)`:                 "!NotImplementedError fps",
			`Image.from_path("a.webp", name="a b")`: "!ValueError name",
			`image("quokka.png")`:                   "!INVALID_VALUE no JSON form",
		} {
			at(t, album...).expect(t, "media", code, want)
		}
	})
}

func TestReferences(t *testing.T) {
	const prelude = `'''
import dataclasses, pydantic
from kedi.media import Image as Picture
class Model(pydantic.BaseModel):
    shot: Picture
@dataclasses.dataclass
class Data:
    shot: Picture
'''
> import: media
~Trip(to, map: Image, more: list[Media])
[cat: Image] = 'image("quokka.png")'
[dog: Image] = 'image("quokka.gif")'
`
	catAs := func(id string) string { return id + " image/png " + png }
	dogAs := func(id string) string { return id + " image/gif " + gif }
	for _, c := range []struct {
		x, prompt string
		// want is each attachment, and then the text.
		want []string
	}{
		{`"<a> & b"`, "<<x>>", []string{"x text/plain <a> & b", "x"}},
		{`1.5`, "<<x>>", []string{"x text/plain 1.5", "x"}},
		{`__import__("datetime").date(2031, 3, 4)`, "<<x>>", []string{"x text/plain 2031-03-04", "x"}},
		{`{"a": [None, "é"]}`, "<<x>>", []string{`x application/json {"a":[null,"é"]}`, "x"}},
		{`[]`, "<<x>>", []string{`x application/json []`, "x"}},
		{`image("quokka2.png")`, "<<cat>> <<dog>> <<x>> <<cat>>", []string{catAs("cat"), dogAs("dog"), "cat dog cat cat"}},
		{`1`, "<<image(quokka.png)>> <<image(quokka.gif)>>", []string{catAs("image_result_1"), dogAs("image_result_2"), "image_result_1 image_result_2"}},
		{`document("quokka.md")`, "<<x>>", []string{"x text/markdown # <Hi> é", "x"}},
		{`document("quokka.pdf")`, "<<x>>", []string{"x application/pdf " + pdf, "x"}},
		{`Image.from_path("quokka.png", name="tom")`, "<<x>>", []string{catAs("tom"), "tom"}},
		{`Image.from_path("quokka.png", name="dog")`, "<<x>> <<dog>>", []string{catAs("dog"), dogAs("dog_2"), "dog dog_2"}},
		{`[cat, dog, cat]`, "<<x>>", []string{catAs("x_1"), dogAs("x_2"), "x_1, x_2, x_1"}},
		{`[cat, 1]`, "<<x>>", []string{catAs("x_1"), `x application/json [{"attachment":"x_1"},1]`, "x"}},
		{`{"a b": cat}`, "<<cat>> <<x>>", []string{catAs("cat"), `x application/json {"a b":{"attachment":"cat"}}`, "cat x"}},
		{`Trip("Oslo", cat, [dog])`, "<<x>>", []string{
			catAs("x_map"), dogAs("x_more_1"), `x application/json {"to":"Oslo","map":{"attachment":"x_map"},"more":[{"attachment":"x_more_1"}]}`, "x",
		}},
		{`Model(shot=cat)`, "<<x>>", []string{catAs("x_shot"), `x application/json {"shot":{"attachment":"x_shot"}}`, "x"}},
		{`Data(cat)`, "<<x>>", []string{catAs("x_shot"), `x application/json {"shot":{"attachment":"x_shot"}}`, "x"}},
	} {
		host := turns(enginetest.Say("ok"))
		if _, err := scratch(t, album...).run(t, host, prelude+"[x: Any] = '"+c.x+"'\n[y] << "+c.prompt); err != nil {
			t.Errorf("%s: %v", c.x, err)
			continue
		}
		var got []string
		message := host.Requests[0].Messages[0]
		for _, a := range message.Attachments {
			got = append(got, fmt.Sprint(a.ID, " ", a.MediaType, " ", string(a.Data)))
		}
		if diff := cmp.Diff(c.want, append(got, message.Text)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.x, diff)
		}
	}
}

func TestReferencesInClaimsAndTemplates(t *testing.T) {
	p := scratch(t)
	p.config.Python = nil
	host := turns(enginetest.Say("tides"), enginetest.Say(`{"n":2}`), enginetest.Say(`{"result":true}`))
	got, err := p.run(t, host, `
[topic] << Pick one.
[same] = tides
>> Both <<topic>> and <<same>> have [n: int] words.
[size: int] = 'n'
> if: <<size>> is even
  = yes`)
	check(t, "references", got, err, `"yes"`)
	for i, want := range []string{"\ntopic\ntext/plain\ntides\nBlanks: n\n\nBoth topic and topic have", "\nsize\ntext/plain\n2\nClaim: size is even"} {
		if got := enginetest.Text(host.Requests[i+1]); !strings.Contains(got, want) {
			t.Errorf("got %q, want it to hold %q", got, want)
		}
	}
}

func TestRefusedBeforeAnyRequest(t *testing.T) {
	attach := func(code string) string { return "[x: Any] = '" + code + "'\n[y] << See <<x>>." }
	for source, want := range map[string]string{
		attach(`audio("a.wav")`):        "!UNSUPPORTED audio input is not supported",
		attach(`{"v": video("a.mp4")}`): "!UNSUPPORTED x_v: video input is not supported",
		attach(`None`):                  "!TypeError cannot attach x",
		attach(`b"a"`):                  "!TypeError cannot attach x",
		attach(`float("nan")`):          "!TypeError cannot attach x",
		attach(`object()`):              "!TypeError cannot attach x",
		attach(`[len]`):                 "!TypeError cannot attach x",

		"[x: Image] << Draw a cat.":                                                      "!UNSUPPORTED generated media",
		">> A cat is [x: list[Audio] | None].":                                           "!UNSUPPORTED generated media",
		"[y] << See <image(quokka.png)>.":                                                "!TypeError no text form",
		"[x: Image] = quokka.png":                                                        "!TypeError meet its type, Image",
		"[x: Image] = 'document(\"quokka.pdf\")'":                                        "!TypeError meet its type, Image",
		"@f(x: Media):\n  = a\n= <f(quokka.png)>":                                        "!TypeError meet its type, Media",
		"> settings:\n  media_limit: 10\n" + attach(`image("quokka.png")`):               "!ValueError x: it has 11 bytes, and media_limit is 10",
		"> settings:\n  media_limit: 1KB\n" + attach(`Document.from_bytes(b"a" * 1025)`): "!ValueError media_limit is 1024",
		"> settings:\n  media_limit: lots\n":                                             "!PROGRAM_FAILED 5MB",
	} {
		host := turns()
		got, err := scratch(t, album...).run(t, host, "> import: media\n"+source)
		check(t, source, got, err, want)
		if len(host.Requests) > 0 {
			t.Errorf("%s: a request was sent", source)
		}
	}
}

func TestLargestImage(t *testing.T) {
	largest := png + strings.Repeat("\xfe", backend.MaxMediaBytes-len(png))
	p := disk(t, "largest.png", largest, "over.png", largest+"!")
	host := turns(enginetest.Say("ok"))
	_, err := p.run(t, host, "> import: media\n[y] << See <<image(largest.png)>>.")
	must(t, err)
	if !bytes.Equal(host.Requests[0].Messages[0].Attachments[0].Data, []byte(largest)) {
		t.Error("the image changed on its way")
	}
	p.expect(t, "media", `image("over.png")`, "!ValueError limit is 20971520")
	p.expect(t, "media", `Image.from_bytes(b"GIF89a" + bytes(20 << 20))`, "!ValueError limit is 20971520")
	p.expect(t, "media", `[x := image("data:,GIF89a"), vars(x).update(data=bytes(21 << 20)), save(x, "x")]`, "!INVALID_VALUE at most 20971520")
}

func TestDownloads(t *testing.T) {
	served := 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch served++; r.URL.Path {
		case "/cat":
			fmt.Fprint(w, png)
		case "/table":
			w.Header().Set("Content-Type", "text/csv; charset=utf-8")
			fmt.Fprint(w, "a,b")
		case "/huge":
			_, _ = w.Write(make([]byte, backend.MaxMediaBytes+1))
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()

	scratch(t).expect(t, "media", `image("`+server.URL+`/cat")`, "!UNSUPPORTED no network")
	if served > 0 {
		t.Error("a daemon made a request for a program")
	}
	p := disk(t)
	p.expect(t, "media", `str(image("`+server.URL+`/cat?token=1"))`, `"<image cat · image/png · 11 B>"`)
	p.expect(t, "media", `document("`+server.URL+`/table").media_type`, `"text/csv"`)
	p.expect(t, "media", `image("`+server.URL+`/none")`, "!OSError 404")
	p.expect(t, "media", `image("`+server.URL+`/huge")`, "!ValueError limit is 20971520")
}
