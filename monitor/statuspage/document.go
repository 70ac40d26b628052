package statuspage

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
)

var (
	//go:embed assets/page.html
	markup string
	//go:embed assets/page.css
	style string
	//go:embed assets/page.js
	script string
)

// document is one file, since the proxy serves it with and without a final
// slash and relative links would suit only one. Its policy lets nothing else
// run or load, which matters because the page shares the RM's origin.
var document = sync.OnceValues(func() (html []byte, policy string) {
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	inline := strings.NewReplacer("<style></style>", "<style>"+style+"</style>", `<script type="module"></script>`, `<script type="module">`+script+"</script>")
	return []byte(inline.Replace(markup)), fmt.Sprintf(
		"default-src 'none'; script-src %s; style-src %s; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'", hash(script), hash(style))
})

func serveDocument(w http.ResponseWriter, _ *http.Request) {
	html, policy := document()
	w.Header().Set("Content-Security-Policy", policy)
	reply(w, "text/html; charset=utf-8", html)
}

// reply states the length, because the proxy copies a Transfer-Encoding that it has undone.
func reply(w http.ResponseWriter, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Header().Set("Cache-Control", "no-store")
	_, _ = w.Write(body) // the visitor may have left
}
