//go:build kube

package deploy

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kedid/kedid/internal/pgtest"
)

const (
	chart = "helm/kedid"
	image = "--set=image.repository=registry.example.com/kedid,image.tag=v1"
)

func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestChart(t *testing.T) {
	t.Parallel()
	bin := openDir(t)
	if out, err := output(exec.Command("go", "build", "-o", bin, "../cmd/kedid", "../cmd/kedi")); err != nil {
		t.Fatal(out, err)
	}
	c := startCluster(t)

	t.Run("one replica on a volume", func(t *testing.T) {
		n := c.namespace(t, "sqlite")
		n.install(t)
		certificate := n.secret(t, "kedid-tls")["tls.crt"]
		if n.install(t, "--set=drainSeconds=20"); n.secret(t, "kedid-tls")["tls.crt"] != certificate {
			t.Error("an upgrade replaced the certificate")
		}
		p := n.run(t, bin, n.admit(t))
		n.checkLogin(t, bin, p, "kedid-admin")
		must(t, p.Process.Signal(syscall.SIGTERM))
		if <-p.ended; !p.ProcessState.Success() {
			t.Errorf("the daemon ended with %s", p.ProcessState)
		}
	})

	t.Run("replicas on PostgreSQL", func(t *testing.T) {
		n := c.namespace(t, "postgres")
		for name, data := range map[string]object{
			"database":  {"url": pgtest.Database(t)},
			"providers": {"ANTHROPIC_API_KEY": "unused"},
			"team":      {"key": "unused"},
			"clients":   {"ca.crt": c.ca},
			"webhook":   {"secret": base64.StdEncoding.EncodeToString([]byte("not the secret of anything real"))},
		} {
			n.create(t, "secrets", name, object{"stringData": data})
		}
		n.create(t, "serviceaccounts", "shop", object{})
		n.install(t, "--values=testdata/postgres.yaml")
		spec := n.admit(t)
		leaving, staying := n.run(t, bin, spec), n.run(t, bin, spec)
		n.checkLogin(t, bin, leaving, "shop")

		must(t, leaving.Process.Signal(syscall.SIGTERM))
		leaving.await(t, "it to be alive but not ready", func() bool {
			return !leaving.passes(leaving.ReadinessProbe) && leaving.passes(leaving.LivenessProbe)
		})
		for _, p := range []pod{leaving, staying} {
			if out, err := n.kedi(t, bin, p, n.token(t, "shop", "kedid.postgres"), "runs", "list"); err != nil || !strings.Contains(out, "succeeded") {
				t.Errorf("a replica lists: %s%v", out, err)
			}
		}
	})

	t.Run("keys alone behind a mesh", func(t *testing.T) {
		n := c.namespace(t, "mesh")
		var made struct{ Key, Entry string }
		out, err := exec.Command(bin+"/kedi", "keys", "new", "ci", "--tenant=shop", "--role=admin", "--json").Output()
		must(t, err)
		must(t, json.Unmarshal(out, &made))
		n.install(t, "--set=tls.enabled=false,serviceAccounts.enabled=false,console.enabled=false,networkPolicy.enabled=false",
			"--set-file=config.credentials="+write(t, t.TempDir(), "credentials.toml", made.Entry))
		if out, err := n.kedi(t, bin, n.run(t, bin, n.admit(t)), made.Key, "runs", "list"); err != nil {
			t.Error(out, err)
		}
	})

	t.Run("a pod that runs as root is caught", func(t *testing.T) {
		n := c.namespace(t, "root")
		if out, err := n.helm("--set=podSecurityContext.runAsUser=0"); err != nil || !warning.MatchString(out) {
			t.Errorf("no warning in: %s%v", out, err)
		}
		if _, _, err := n.request(http.MethodPost, n.path("pods"), n.template(t)); !strings.Contains(fmt.Sprint(err), "violates PodSecurity") {
			t.Errorf("got %v", err)
		}
	})
}

var warning = regexp.MustCompile(`(?i)\bwarn`)

func (n namespace) helm(args ...string) (string, error) {
	return output(exec.Command("helm", append([]string{"upgrade", "--install", "kedid", chart, image,
		"--kubeconfig", n.kubeconfig, "--namespace", n.name}, args...)...))
}

func (n namespace) install(t *testing.T, args ...string) {
	t.Helper()
	if out, err := n.helm(args...); err != nil || warning.MatchString(out) {
		t.Fatal(out, err)
	}
}

// template returns the pod that the Deployment's controller would make.
func (n namespace) template(t *testing.T) object {
	type deployment struct{ Spec struct{ Template object } }
	pod := call[deployment](t, n.cluster, http.MethodGet, "/apis/apps/v1/namespaces/"+n.name+"/deployments/kedid", nil).Spec.Template
	pod["metadata"].(object)["generateName"] = "kedid-"
	return pod
}

// admit creates a pod, since Pod Security only warns about a Deployment.
func (n namespace) admit(t *testing.T) podSpec {
	t.Helper()
	return call[struct{ Spec podSpec }](t, n.cluster, http.MethodPost, n.path("pods"), n.template(t)).Spec
}

// kedi runs the command against a pod, as the chart's notes say to.
func (n namespace) kedi(t *testing.T, bin string, p pod, token string, args ...string) (string, error) {
	cmd := exec.Command(bin+"/kedi", args...)
	cmd.Env = []string{"KEDI_SERVER=" + p.addresses["api"], "KEDI_TOKEN=" + token}
	if !slices.Contains(p.Args, "--plaintext=true") {
		cmd.Env = append(cmd.Env, "KEDI_CA="+write(t, t.TempDir(), "ca.crt", n.configMap(t, "kedid-ca")["ca.crt"]))
	}
	return output(cmd)
}

// checkLogin runs Python as a service account, in a daemon that has no privilege.
func (n namespace) checkLogin(t *testing.T, bin string, p pod, account string) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	must(t, err)
	for _, line := range []string{`Name:\s+kedid`, `Uid:(\s+[1-9]\d*){4}`, `CapPrm:\s+0+`, `NoNewPrivs:\s+1`} {
		if !regexp.MustCompile("(?m)^" + line + "$").Match(status) {
			t.Errorf("no %s in %s", line, status)
		}
	}

	audience := "kedid." + n.name
	n.create(t, "serviceaccounts", "stranger", object{})
	for _, attempt := range []struct{ token, want string }{
		{n.token(t, account, audience), "Python is confined."},
		{n.token(t, account), "audience is not"},
		{n.token(t, "stranger", audience), "no grant"},
	} {
		if out, _ := n.kedi(t, bin, p, attempt.token, "run", "testdata/confined.kedi"); !strings.Contains(out, attempt.want) {
			t.Errorf("got %q, want %q", out, attempt.want)
		}
	}

	response, err := trusting(n.configMap(t, "kedid-ca")["ca.crt"]).Get("https://" + p.addresses["console"])
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("the console answers %s", response.Status)
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		// By the schema.
		"replica=2":                 "'replica' not allowed",
		"replicas=-1":               "/replicas",
		"database.url=postgres://x": "'url' not allowed",
		"maxConnectionAge=soon":     "/maxConnectionAge",
		"webhook.url=example.com":   "/webhook/url",
		"serviceAccounts.grants[0].namespace=a,serviceAccounts.grants[0].tenant=a,serviceAccounts.grants[0].roles[0]=root": "/roles/0",
		// By the templates.
		"image.tag=":                                     "no image is published",
		"replicas=2":                                     "SQLite serves one replica",
		"autoscaling.enabled=true":                       "SQLite serves one replica",
		"serviceAccounts.enabled=false":                  "nobody could log in",
		"webhook.url=https://example.com":                "every notice is signed",
		"config.rules=":                                  "config.rules is empty",
		"config.quotas=":                                 "config.quotas is empty",
		"flags.plaintext=true":                           "managed by the chart",
		"env[0].name=OPENAI_API_KEY,env[0].value=secret": "in clear",
	} {
		if out, err := output(exec.Command("helm", "template", chart, image, "--set", values)); err == nil || !strings.Contains(out, want) {
			t.Errorf("--set %s gave %.300q, want %q", values, out, want)
		}
	}
}

func TestNoticesHoldContentOnlyIfAsked(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]bool{"": false, ",webhook.content=true": true} {
		out, err := output(exec.Command("helm", "template", chart, image, "--set", "webhook.url=https://example.com,webhook.secretName=s"+values))
		if err != nil || strings.Contains(out, "--webhook-content=true") != want {
			t.Errorf("%q gave %s, %v", values, out, err)
		}
	}
}

func TestLint(t *testing.T) {
	for _, cmd := range []*exec.Cmd{
		exec.Command("helm", "lint", "--strict", chart, image),
		exec.Command("docker-compose", "config"),
	} {
		if out, err := output(cmd); err != nil || warning.MatchString(out) {
			t.Error(cmd, out, err)
		}
	}
}
