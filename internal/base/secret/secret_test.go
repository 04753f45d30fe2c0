package secret

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// In these commands ¦ separates the words, and § is where a secret goes. All else must stay.
var secretPlaces = []string{
	"vllm¦serve¦meta-llama/Llama-3-8B¦--api-key¦§¦--max-tokens¦128",
	"app¦--api-key=§¦--port=80", "app¦--hf_token¦§¦model", "app¦-token¦§¦-v", "app¦--password¦§¦input.txt",
	"app¦--api-key¦§¦§¦§¦--port¦80", "app¦--api-keys¦§¦§¦org/model", "app¦--token¦§¦§¦run",
	"app¦--openAIKey¦§¦--HFToken=§¦--model-token¦§", "sh¦-c¦app --input-key 'a --token §'",
	"sbatch¦--wrap=HF_TOKEN=§ python a.py", "openssl¦rsa¦-passin¦pass:§", "app¦--keys¦§",
	"app¦--apiKey¦§", "app¦--client-secret¦§", "app¦--wandb-key¦§", "app¦--key¦§", "app¦--db-pass¦§",
	"app¦--use_auth_token¦§", "app¦--auth¦§", "app¦--secret-key-base64=§", "java¦-Dtrust.storePassword=§¦Main",
	"env¦HF_TOKEN=§¦KEY=§¦OMP_NUM_THREADS=4¦app", "env¦PGPASSWORD=§¦API_KEY_PROD=§¦TOKEN2=§¦app",
	"env¦AWS_SECRET_ACCESS_KEY=§¦MY_SERVICE_TOKEN=§¦app", "env¦HF_TOKEN_READ=§¦MYSQL_PWD=§¦app",
	"docker¦run¦-e¦WANDB_API_KEY=§¦--env=HF_TOKEN=§¦-eGH_TOKEN=§¦-p¦80:80¦image",
	"srun¦--export=ALL,HF_TOKEN=§,N=2¦app",
	"sh¦-c¦HF_TOKEN=§ python train.py --lr 3", "bash¦-lc¦export API_KEY='§'; app --token \"§\" -v && ls",
	"sh¦-c¦app --api-key § § --port 80 | tee log", "sh¦-c¦app --token \\\n  § \\\n  --fast",
	"ssh¦node¦cd x && app --password=§ -v", `sh¦-c¦sh -c 'app --token '\''§'\'' -v'`,
	`python¦-c¦OpenAI(api_key="§", base_url="http://x")`, "python¦-c¦token = '§'; run(token)",
	"python¦-c¦import os; os.environ['HF_TOKEN'] = '§'", `python¦-c¦os.environ.setdefault("HF_TOKEN", "§")`,
	`python¦-c¦run(["app", "--api-key", "§", "-v"])`, "python¦-c¦huggingface_hub.login('§')",
	"python¦-c¦wandb.login(key='§')",
	"train.py¦a.b.api_key=§¦+logger.token=§¦++db.password=§¦lr=3",
	`app¦--config¦{"api_key": "§", "n": 3}`, `app¦--config={"a":{"token":"§"},"max_tokens":5}`,
	`sh¦-c¦app --config "{\"password\": \"§\", \"n\": 1}"`, `app¦{"api_keys": [§], "n": 1}`,
	"app¦{token: §, n: 1}", "app¦--yaml¦user: me\npassword: §\nport: 1",
	"app¦https://me:§@host/path", "app¦--db=postgres://me:§@host:5432/db", "app¦redis://:§@host",
	"git¦clone¦https://§@github.com/a/b", "app¦me:§@tcp(host:3306)/db", "env¦https_proxy=http://me:§@proxy:3128¦app",
	"app¦https://host/a?token=§&page=2", "app¦https://host/a?sv=1&sig=§&se=2", "app¦https://host/?key=§",
	"app¦https://s3/a?X-Amz-Credential=§&X-Amz-Signature=§&X-Amz-Expires=60", "app¦https://fn/api?code=§",
	"app¦https://hooks.slack.com/services/§",
	"curl¦-H¦Authorization: Bearer §¦http://host", "curl¦-H¦authorization: Basic §", "curl¦-H¦X-Api-Key: §",
	"curl¦--header=Cookie: §", "sh¦-c¦curl -H 'Authorization: Bearer §' -H 'Accept: a' http://host",
	"sh¦-c¦curl -H \"Authorization: §\" http://host", "app¦--header¦Authorization=Bearer §", "app¦Bearer¦§",
	"curl¦-u¦me:§¦http://host", "/usr/bin/curl¦-s¦--user¦me:§", "curl¦-ume:§", "sh¦-c¦curl -u 'me:§' x; sort -u f",
	"app¦Server=db;User Id=me;Password=§;Port=1", "app¦AccountName=a;AccountKey=§;Suffix=net",
	"app¦host=db password=§ port=1",
	"wandb¦login¦§", "wandb¦login¦--relogin¦--host¦https://w¦§", "sh¦-c¦wandb login § && python train.py",
	"huggingface-cli¦login¦--token¦§", "docker¦login¦-u¦me¦-p¦§¦registry", "sshpass¦-p¦§¦ssh¦-p¦22¦host",
	"mysql¦-p§¦db", "redis-cli¦-a¦§¦ping", "aws¦configure¦set¦aws_secret_access_key¦§",
	"sh¦-c¦echo § | docker login --password-stdin",
	"app¦-----BEGIN RSA PRIVATE KEY-----§-----END RSA PRIVATE KEY-----¦-v",
}

var harmless = []string{
	"vllm¦serve¦meta-llama/Llama-3.1-8B¦--max-tokens¦128¦--tokenizer¦/models/tok¦--max-num-batched-tokens¦8192",
	"app¦--tokenizer-mode¦auto¦--max_new_tokens=64¦--num-tokens¦5¦--tokens¦100¦--token-budget¦big",
	"app¦--eos-token¦</s>¦--pad_token=[PAD]¦--eos_token_id¦2¦--stop-token¦END¦--time-per-token¦fast",
	"app¦--revision¦0e9e39f249a16976918f6564b8830bc894c89659¦--moe-token-dispatcher-type¦alltoall",
	"app¦--input-key¦text¦--json-keys¦text¦--sort-key=name¦--num-key-value-heads¦8¦--keyframes¦a¦--monkey¦b",
	"app¦--api-key-file¦keys¦--ssl-keyfile¦k¦--token-path=t¦--password-stdin¦x¦--ssh-key¦~/.ssh/id_rsa",
	"app¦--use-auth-token¦--model¦m¦--use_auth_token¦True¦--no-auth¦model¦--pass¦2¦--author¦me",
	"env¦TOKENIZERS_PARALLELISM=false¦PWD=/home/me¦GOOGLE_APPLICATION_CREDENTIALS=/etc/a.json¦HF_HOME=/hf¦app",
	"docker¦run¦-u¦1000:1000¦-p¦80:80¦-e¦HF_TOKEN¦-v¦/run/secrets:/run/secrets¦rocm/vllm:v1@sha256:0e9e39f249a1",
	"app¦docker://rocm:6@sha256:0e9e39¦http://host:8000/a@b¦git@github.com:a/b¦ssh://git@host/a¦hf://org/model@main",
	"sh¦-c¦app --token $HF_TOKEN --api-key \"${KEY}\" --password '' -v; python -u a.py; mkdir -p out",
	"app¦sk-learn-model-v2¦task-0123456789abcdef0123¦hf_transfer¦--hf-model¦gpt2¦--prompt¦the bearer of a key",
	`app¦{"max_tokens": 5, "tokenizer": "a/b", "eos_token": "x"}¦tokenizer.path=a¦data.prompt_key=prompt`,
	"rocspm¦record¦--pass-signals¦--ring¦1s¦-e¦SQ_WAVES¦--¦app¦--password¦--ring¦¦-",
}

func split(command string) []string { return strings.Split(command, "¦") }

func randomText(r *rand.Rand, alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(text)
}

const alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

func wantMasked(t *testing.T, command, want string, environ ...string) {
	t.Helper()
	words := split(command)
	got := mask(words, environ)
	if !slices.Equal(got, split(want)) {
		t.Errorf("%q\nis   %q\nwant %q", words, got, split(want))
	}
	if !slices.Equal(words, split(command)) || !SameCommand(words, got) {
		t.Errorf("%q was changed, or is not recognised as %q", words, got)
	}
}

func TestRandomSecretsAreMaskedAndNothingElse(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, place := range secretPlaces {
		for i := 0; i < 10 && !t.Failed() || i == 0; i++ {
			command := place
			for strings.Contains(command, "§") {
				command = strings.Replace(command, "§", randomText(r, alphanumerics, 20+r.IntN(40))+"7", 1)
			}
			// The words of a harmless command before it change nothing.
			before := harmless[r.IntN(len(harmless))] + "¦--¦"
			wantMasked(t, before+command, before+strings.ReplaceAll(place, "§", Masked))
		}
	}
}

func TestHarmlessCommandsStay(t *testing.T) {
	for _, command := range harmless {
		wantMasked(t, command, command)
	}
}

func TestPasswordsOfAnyCharactersAreMaskedWhole(t *testing.T) {
	for _, password := range []string{"x", "123456", "a b c", "p@ss;w&r|d", "-x9Z!", "пароль", "a/b+c==", "#(x),y"} {
		for _, place := range []string{
			"app¦--password¦§¦-v", "app¦--api-key=§¦-v", "env¦DB_PASSWORD=§¦app", "sh¦-c¦app --token '§' -v",
			`app¦{"secret": "§"}`, "curl¦-u¦me:§¦url", "app¦--token¦§",
		} {
			wantMasked(t, strings.Replace(place, "§", password, 1), strings.Replace(place, "§", Masked, 1))
		}
	}
	wantMasked(t, "app¦https://me:p@ss/w#rd@host/a", "app¦https://me:***@host/a")
	wantMasked(t, `app¦{"token": "a\"b", "n": 1}`, `app¦{"token": "***", "n": 1}`)
	wantMasked(t, `sh¦-c¦app --password a\ b -v`, "sh¦-c¦app --password *** -v")
	wantMasked(t, "app¦Server=a;Pwd=a b&c;Port=1", "app¦Server=a;Pwd=***;Port=1")
}

func TestKeysAreKnownByTheirShape(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	keys := []string{"AKIA" + randomText(r, "ABCDEFGH234567", 16), "eyJ" + "hbGciOiJIUzI1NiJ9.e30.c2lnbmF0dXJl"}
	for _, prefix := range strings.Fields("sk- sk-proj- sk-ant-api03- hf_ ghp_ github_pat_ glpat- xoxb- AIza nvapi-") {
		keys = append(keys, prefix+randomText(r, alphanumerics, 36))
	}
	for _, key := range keys {
		wantMasked(t, "app¦"+key+"¦-k"+"¦x="+key+"¦f('"+key+"')", "app¦***¦-k¦x=***¦f('***')")
	}
}

func TestValuesOfSecretVariablesAreMasked(t *testing.T) {
	wantMasked(t, "app¦-k¦opensesame¦x=opensesame2/y¦/home/someone¦1¦llama-3-8b",
		"app¦-k¦***¦x=***/y¦/home/someone¦1¦llama-3-8b",
		"MY_API_KEY=opensesame", "HF_TOKEN=opensesame2", "PWD=/home/someone", "A_TOKEN=1", "MODEL=llama-3-8b")
}

func TestCommandsThatDifferAreNotTheSame(t *testing.T) {
	if SameCommand(split("app¦a¦***"), split("app¦b¦***")) || SameCommand(split("app¦***"), split("app")) {
		t.Error("different commands are taken for the same")
	}
}

func checkInvariants(t *testing.T, command string) {
	t.Helper()
	words := split(command)
	once := mask(words, []string{"A_TOKEN=opensesame"})
	if twice := mask(once, []string{"A_TOKEN=opensesame"}); len(once) != len(words) || !slices.Equal(once, twice) {
		t.Errorf("%q is masked as %q, and that as %q", words, once, twice)
	}
}

var fragments = []string{
	"¦", "¦", " ", "=", ":", "'", `"`, `\`, ",", ";", "[", "]", "(", "$", "@", "://", "-c", "--token", "--api-key",
	"password", "curl", "-u", "-p", "wandb", "login", "Bearer ", "x", "sk-", "\n", "cookie", "***", "opensesame",
}

func TestMaskingIsIdempotent(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 5000 {
		var command strings.Builder
		for range r.IntN(20) {
			command.WriteString(fragments[r.IntN(len(fragments))])
		}
		checkInvariants(t, command.String())
	}
}

func FuzzMask(f *testing.F) {
	for _, command := range slices.Concat(secretPlaces, harmless) {
		f.Add(strings.ReplaceAll(command, "§", "s3cret"))
	}
	f.Fuzz(checkInvariants)
}

// BenchmarkRepeats shows that the time for a byte does not grow with the length, on texts that invite rescanning.
func BenchmarkRepeats(b *testing.B) {
	units := []string{"a", "://a:", "--token a \"", "key=[", "wandb login -", "echo a|", "token','", "eyJ"}
	for _, unit := range units {
		for _, size := range []int{1 << 14, 1 << 18} {
			command := []string{"sh", "-c", strings.Repeat(unit, size/len(unit))}
			b.Run(unit, func(b *testing.B) {
				b.SetBytes(int64(size))
				for b.Loop() {
					mask(command, nil)
				}
			})
		}
	}
}
