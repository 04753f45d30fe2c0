package secret

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// secrecy is what the name of a flag, a variable or a key says about its value.
type secrecy int

const (
	// public names, such as max_tokens, hold no secret.
	public secrecy = iota
	// unlikely names, such as input_key, hold a secret only if the value is a long run of letters and digits.
	unlikely
	// likely names, such as x_key, hold a secret unless the value is a small number or a tokenizer's token.
	likely
	// certain names, such as api_key, hold a secret or the path of a file that has one.
	certain
)

// The words of names, in lower case.
var (
	// secretEndings make a name certain, also at the end of a longer word, as in PGPASSWORD.
	secretEndings = strings.Fields(`password passwd passphrase passcode secret credential apikey accesskey secretkey
		privatekey accountkey authkey authtoken apitoken accesstoken hftoken sshpass authorization cookie`)
	// likelyWords make a name likely if it ends with one.
	likelyWords = strings.Fields("key keys token auth pass pwd pw cred creds pat jwt bearer signature sig sas otp")
	// secretKinds make a name certain if one precedes a likely word.
	secretKinds = strings.Fields(`api access secret private auth bearer refresh session license master admin account
		encryption signing subscription client hf hub huggingface github gh wandb openai db user`)
	// publicKinds make a name unlikely if one precedes a likely word. Most name a part of a tokenizer's
	// vocabulary, a field of a data set, or a pass of a model or a compiler.
	publicKinds = strings.Fields(`eos bos eot eod pad padding unk sep cls mask stop start end special per first next
		last max min num new image video audio think blank class each single multi to by
		input output json jsonl text label prompt response answer question content chat message messages target source
		sort group cache primary foreign partition shard metric reward data dataset column field index meta model state
		config public host query forward backward fwd bwd second two one compiler llvm function kernel`)
	// describers, at the end of a name, say that the value is about a secret and is not one.
	describers = strings.Fields(`file files path dir folder name names env var id ids url uri endpoint type mode
		method len length size count limit stdin header prompt command cmd helper store provider ttl timeout expiry
		required enabled sock jar`)
	// switches, at the start of a name, say that the flag takes no secret.
	switches = strings.Fields("no enable disable skip require ask allow ignore add return print show")
	// encodings may follow the word that says what a value is.
	encodings = strings.Fields("value string str b64 base64 hex")
)

// longestName bounds the work for one name. What a name says is at its end.
const longestName = 128

var patterns = sync.OnceValue(func() (p struct{ word, acronym, reference, path, plain, random, flag *regexp.Regexp }) {
	p.word = regexp.MustCompile(`(?:[bB]ase|[bB])64|[A-Z]?[a-z]+|[A-Z]+`)
	p.acronym = regexp.MustCompile(`([A-Z])([A-Z][a-z]{2})`)
	p.random = regexp.MustCompile(`[A-Za-z0-9]{16}`)
	p.reference = regexp.MustCompile(`^(?:(?i:true|false|none|null|yes|no|on|off)|\$\{?[A-Z_][A-Z0-9_]*\}?)?$`)
	p.path = regexp.MustCompile(`^(?:(?:~|\.\.?|/[a-z_.-]+\d?|\$\w+)/[\w./-]*|/[a-z]+|` +
		`[\w./-]+\.(?:pem|key|crt|json|txt|ya?ml))$`)
	p.plain = regexp.MustCompile(`^(?:-?[\d.]{1,6}|<[^<>]*>|\[[A-Z]+\])$`)
	p.flag = regexp.MustCompile(`^(?:--|-[A-Za-z]|--[A-Za-z][\w.-]*|-[a-z][a-z_.-]*)(?:=|$)`)
	return p
})

// wordsOf splits a name such as --wandb.apiKey2 into words in lower case, without numbers and encodings.
func wordsOf(name string) []string {
	name = patterns().acronym.ReplaceAllString(name[max(0, len(name)-longestName):], "$1 $2") // as in APIKey
	words := patterns().word.FindAllString(name, -1)
	for i := range words {
		words[i] = strings.ToLower(words[i])
	}
	for len(words) > 1 && slices.Contains(encodings, words[len(words)-1]) {
		words = words[:len(words)-1]
	}
	return words
}

// classify returns what a name says about its value.
func classify(name string) secrecy {
	words := wordsOf(name)
	if len(words) == 0 {
		return public
	}
	last, before := words[len(words)-1], ""
	if len(words) > 1 {
		before = words[len(words)-2]
	}
	switch {
	case namesSecret(before, last):
		if words[0] == "no" {
			return public
		}
		return certain
	case slices.Contains(describers, last), slices.Contains(switches, words[0]):
		return public
	case len(words) == 1 && last == "token":
		return certain
	case slices.Contains(likelyWords, last) && slices.Contains(publicKinds, before):
		return unlikely
	case slices.Contains(likelyWords, last):
		return likely
	}
	// The last part of a dotted name may also say what it is before it says which, as API_KEY_PROD does.
	words, before = wordsOf(name[strings.LastIndexByte(name, '.')+1:]), ""
	for _, word := range words {
		if namesSecret(before, word) {
			return likely
		}
		before = word
	}
	return public
}

// namesSecret reports whether a word of a name, after another, can only stand for secrets.
func namesSecret(before, word string) bool {
	singular := strings.TrimSuffix(word, "s")
	if word == "tokens" && !slices.Contains([]string{"api", "access", "auth", "bearer", "hf"}, before) {
		return false
	}
	isLikely := slices.Contains(likelyWords, word) || slices.Contains(likelyWords, singular)
	return isLikely && slices.Contains(secretKinds, before) || slices.ContainsFunc(secretEndings, func(e string) bool {
		return strings.HasSuffix(word, e) || strings.HasSuffix(singular, e)
	})
}

// hides reports whether a value that is given to a name of this secrecy must be masked.
func (s secrecy) hides(value string) bool {
	p := patterns()
	switch {
	case s == public, p.reference.MatchString(value), p.path.MatchString(value):
		return false
	case s == unlikely:
		return p.random.MatchString(value) && !strings.ContainsAny(value, " ./")
	}
	return s == certain || !p.plain.MatchString(value)
}
