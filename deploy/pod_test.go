//go:build kube

package deploy

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// This file does a kubelet's work without a container: what the API server holds becomes files,
// variables and arguments, with paths moved into a folder and ports onto loopback.

type podSpec struct {
	ServiceAccountName string
	SecurityContext    struct{ RunAsUser, RunAsGroup int }
	Volumes            []volume
	Containers         []container
}

type container struct {
	Args []string
	Env  []struct {
		Name, Value string
		ValueFrom   *struct{ SecretKeyRef struct{ Name, Key string } }
	}
	EnvFrom      []struct{ SecretRef source }
	VolumeMounts []struct {
		Name, MountPath string
		ReadOnly        bool
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	StartupProbe, LivenessProbe, ReadinessProbe probe
}

type probe struct{ HTTPGet struct{ Path, Port string } }

type volume struct {
	Name                string
	ConfigMap, Secret   *source
	ServiceAccountToken *struct{ Path string }
	Projected           struct{ Sources []volume }
}

type source struct {
	Name, SecretName string
	Items            []struct{ Key, Path string }
}

// files returns what a volume holds at the start, by path.
func (n namespace) files(t *testing.T, v volume, account string) map[string]string {
	switch {
	case v.ConfigMap != nil:
		return v.ConfigMap.pick(t, n.configMap(t, v.ConfigMap.Name))
	case v.Secret != nil:
		return v.Secret.pick(t, n.secret(t, v.Secret.Name+v.Secret.SecretName))
	case v.ServiceAccountToken != nil:
		return map[string]string{v.ServiceAccountToken.Path: n.token(t, account)}
	}
	files := map[string]string{}
	for _, part := range v.Projected.Sources {
		maps.Copy(files, n.files(t, part, account))
	}
	return files
}

func (s *source) pick(t *testing.T, data map[string]string) map[string]string {
	if len(s.Items) == 0 {
		return data
	}
	files := map[string]string{}
	for _, item := range s.Items {
		if files[item.Path] = data[item.Key]; data[item.Key] == "" {
			t.Fatalf("%s has no key %s", s.Name, item.Key)
		}
	}
	return files
}

// A pod is a running daemon.
type pod struct {
	process
	container
	addresses map[string]string // by the name of the port
}

// run starts the daemon in bin as a pod's first container, and waits until it is ready.
func (n namespace) run(t *testing.T, bin string, spec podSpec) pod {
	root, p := openDir(t), pod{container: spec.Containers[0], addresses: map[string]string{}}
	moves := []string{"https://kubernetes.default.svc", n.url, "$$", "$"}
	for _, port := range p.Ports {
		p.addresses[port.Name] = freeAddress(t)
		moves = append(moves, "=:"+strconv.Itoa(port.ContainerPort), "="+p.addresses[port.Name])
	}
	mounts := map[string]string{}
	for _, mount := range p.VolumeMounts {
		mounts[mount.Name] = root + mount.MountPath
		moves = append(moves, mount.MountPath, mounts[mount.Name])
	}
	move := strings.NewReplacer(moves...).Replace

	for _, v := range spec.Volumes {
		must(t, os.MkdirAll(mounts[v.Name], 0o755))
		for name, text := range n.files(t, v, spec.ServiceAccountName) {
			if v.ConfigMap != nil {
				text = move(text)
			}
			write(t, mounts[v.Name], name, text)
		}
	}

	// setpriv stands for the container's security context. Only root can, or needs to, change the user.
	command := []string{"--no-new-privs", "--pdeathsig=KILL"}
	if user := spec.SecurityContext; os.Geteuid() == 0 {
		command = append(command, fmt.Sprint("--reuid=", user.RunAsUser), fmt.Sprint("--regid=", user.RunAsGroup), "--clear-groups", "--bounding-set=-all")
		for _, mount := range p.VolumeMounts {
			if !mount.ReadOnly {
				must(t, os.Chown(mounts[mount.Name], user.RunAsUser, user.RunAsGroup))
			}
		}
	}
	command = append(command, filepath.Join(bin, "kedid"))
	for _, arg := range p.Args {
		command = append(command, move(arg))
	}
	cmd := exec.Command("setpriv", command...)
	cmd.Dir, cmd.Env = root, append(n.environment(t, p.container), "TMPDIR="+root+"/tmp")
	p.process = start(t, cmd)
	p.await(t, "the probes to pass", func() bool {
		return p.passes(p.StartupProbe) && p.passes(p.LivenessProbe) && p.passes(p.ReadinessProbe)
	})
	return p
}

// environment begins with the image's variables. Its interpreter is replaced by the test's.
func (n namespace) environment(t *testing.T, c container) (env []string) {
	dockerfile, err := os.ReadFile("../Dockerfile")
	must(t, err)
	for _, match := range regexp.MustCompile(`(?m)^ENV (.*)`).FindAllSubmatch(dockerfile, -1) {
		env = append(env, string(match[1]))
	}
	env = append(env, "KEDI_PYTHON="+os.Getenv("KEDI_PYTHON"))
	for _, from := range c.EnvFrom {
		for name, value := range n.secret(t, from.SecretRef.Name) {
			env = append(env, name+"="+value)
		}
	}
	for _, e := range c.Env {
		if e.ValueFrom != nil {
			e.Value = n.secret(t, e.ValueFrom.SecretKeyRef.Name)[e.ValueFrom.SecretKeyRef.Key]
		}
		env = append(env, e.Name+"="+e.Value)
	}
	return env
}

func (p pod) passes(probe probe) bool {
	response, err := http.Get("http://" + p.addresses[probe.HTTPGet.Port] + probe.HTTPGet.Path)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// openDir returns a temporary folder that another user can enter.
func openDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "kedid-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o755))
	return dir
}
