package html

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
)

// dataTag opens the element of the template that takes the data. Users' text cannot imitate it, since that is escaped.
const dataTag = `<script type="application/json" id="data">`

// draft is a page that lacks only what an offline one holds in place of a server's answers.
type draft struct {
	page  *Page
	model *model
	// text is the page without its data, which is most of its bytes. The template would copy those several times.
	text []byte
	data struct {
		// Model is the model as deflated JSON.
		Model []byte `json:"model"`
		// Held has what an offline page holds of each GPU.
		Held []held `json:"held"`
	}
}

func newDraft(p *Page, b budget) (*draft, error) {
	d := &draft{page: p, model: newModel(p, b)}
	var text bytes.Buffer
	encoded, err := json.Marshal(d.model)
	err = cmp.Or(err, pageTemplate().Execute(&text, newDocument(p, d.model, b)))
	d.text, d.data.Model = text.Bytes(), deflate(encoded)
	return d, err
}

func (d *draft) size() int { return len(d.text) + jsonSize(d.data) + len("\n") }

// write relies on encoding/json to escape every character that could end the element.
func (d *draft) write(w io.Writer) error {
	at := bytes.Index(d.text, []byte(dataTag)) + len(dataTag)
	if _, err := w.Write(d.text[:at]); err != nil {
		return err
	}
	if err := json.NewEncoder(w).Encode(d.data); err != nil {
		return err
	}
	_, err := w.Write(d.text[at:])
	return err
}
