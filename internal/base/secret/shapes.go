package secret

import (
	"regexp"
	"strings"
	"sync"
)

// shape is a way to recognise a secret without a name for it.
type shape struct {
	// pattern's first group is the secret.
	pattern *regexp.Regexp
	// harmless, if it is not nil, matches the matches of pattern that are no secrets.
	harmless *regexp.Regexp
}

// prefixedKeys are the keys and tokens to which their issuers give a fixed prefix.
var prefixedKeys = []string{
	`(?:hf|api_org|gsk|r8|npm|gh[pousr]|[sr]k_live|[sr]k_test|whsec|dop_v1)_[A-Za-z0-9]{16,}`,
	`(?:github_pat_|glpat-|nvapi-|pplx-|tvly-|pypi-AgE|dckr_pat_|wandb_v1_|lsv2_(?:pt|sk)_|tgp_v1_|GOCSPX-)[\w-]{16,}`,
	`(?:xai-|dapi)[A-Za-z0-9]{30,}`,
	`xox[abeoprs]-[\w-]{10,}`,
	`(?:AKIA|ASIA)[A-Z0-9]{16}`,
	`AIza[\w-]{30,}`,
	`(?:ya29|hvs)\.[\w.-]{20,}`,
	`AGE-SECRET-KEY-\w+`,
	`eyJ[\w-]{8,}\.[\w-]{2,}\.[\w.-]*`, // a JSON Web Token
}

var shapes = sync.OnceValue(func() []shape {
	// In these patterns ~ stands for the characters that end a word of a command or of a script.
	compile := func(pattern string) *regexp.Regexp {
		return regexp.MustCompile(strings.ReplaceAll(pattern, "~", `\s\x00"'`))
	}
	return []shape{
		{pattern: compile(`(?s)-----BEGIN[A-Z \x00]*PRIVATE[ \x00]KEY[A-Z ]*-----(.+?)(?:-----END|$)`)},
		{pattern: compile(`(?:\b|_)(` + strings.Join(prefixedKeys, "|") + `)`)},
		// Many providers begin their keys with sk-. A name such as sk-learn-2 has only short words.
		{compile(`\b(sk-[\w-]{8,})`), compile(`^sk(?:[-_]+(?:[a-z]{1,12}|\d{1,4}[a-z]?|v\d+))+$`)},
		// The password of a URL, as opposed to a port before a path with an @, or an image's tag before its digest.
		{compile(`://[^~/:]*:([^~]+)@(?:sha256:)?`), compile(`^://[^:]*:\d+[/?]|@sha256:$`)},
		// A token in place of a URL's user.
		{pattern: compile(`://([\w%.+=-]{20,})(?::[^~/@]*)?@`)},
		// A password before a host, without a scheme, as in user:password@tcp(host).
		{compile(`(?:^|[~=])[\w.-]+:([^~/]+)@[\w.-]+`), compile(`@sha256$|mailto:`)},
		{pattern: compile(`(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks)/([\w/-]+)`)},
		{pattern: compile(`\b[Bb]earer[ \x00]+([\w.+/=-]*[A-Z\d_-][\w.+/=-]*|[a-z]{16,})`)},
		// A secret that is piped to a command which logs in.
		{pattern: compile(`\becho +(?:-n +)?["']?([^~|$]+)["']? *\|[^|;&\x00]*(?:\blogin\b|-stdin\b|sudo -S)`)},
	}
})

// maskShapes masks the secrets that are known by their own form.
func maskShapes(text string) string {
	for _, s := range shapes() {
		var spans []span
		for _, at := range s.pattern.FindAllStringSubmatchIndex(text, -1) {
			if s.harmless == nil || !s.harmless.MatchString(text[at[0]:at[1]]) {
				spans = append(spans, span{at[2], at[3]})
			}
		}
		text = replace(text, spans)
	}
	return text
}
