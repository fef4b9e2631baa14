package builtin

import (
	"cmp"
	"encoding/json"
	"math/big"
	"path/filepath"
	"slices"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/check"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
	"github.com/kedid/kedid/internal/engine/workspace"
)

// An operation is one procedure of the module filesystem.
type operation struct {
	spec       agent.Tool
	parameters []types.Field
	returns    *types.Type
	do         func(files, arguments) (any, error)
}

// arguments has the parameters of all the operations.
type arguments struct {
	Path        string `json:"path"`
	FilePath    string `json:"file_path"`
	DirPath     string `json:"dir_path"`
	SecretFiles bool   `json:"secret_files"`
	Offset      int    `json:"offset"`
	MaxChars    int    `json:"max_chars"`
	Operation   string `json:"operation"`
	Content     string `json:"content"`
	OldText     string `json:"old_text"`
	NewText     string `json:"new_text"`
}

type files struct {
	*workspace.Workspace
	meter *limits.Meter
}

var operations = []*operation{
	define("read_text_file", approval.ReadOnly, files.readText, types.Str,
		"Read a UTF-8 file. offset and max_chars count characters; max_chars -1 reads to the end, of a file of up to "+
			"1,000,000 bytes. Reading .env or .env.* takes secret_files, and approval.",
		text("file_path"), optional("secret_files", types.Bool, false),
		optional("offset", types.Int, big.NewInt(0)), optional("max_chars", types.Int, big.NewInt(-1))),
	define("path_exists", approval.ReadOnly, files.exists, types.Bool,
		"Tell whether a file or directory exists.", text("path")),
	define("list_directory", approval.ReadOnly, files.list, types.NewList(types.Str),
		"List the names in a directory, sorted, up to 1,000.", text("dir_path")),
	define("get_file_info", approval.ReadOnly, files.info, types.NewDict(types.Str, types.Any),
		"Describe a file or directory: path, name, is_file, is_dir, size in bytes and modified_time in Unix seconds.", text("path")),

	define("write_text_file", approval.Mutating, files.writeText, types.Str,
		"Create or replace a UTF-8 file, with any missing parents. Returns its path.", text("file_path"), text("content")),
	define("apply_patch", approval.Mutating, files.patch, types.Str,
		`Edit a file. The operation "add" makes a new file of content, "append" adds content at the end, and "update" `+
			"replaces old_text, which must occur exactly once, with new_text.",
		text("operation"), text("file_path"),
		optional("content", types.Str, ""), optional("old_text", types.Str, ""), optional("new_text", types.Str, "")),
	define("create_directory", approval.Mutating, files.createFolder, types.Str,
		"Create a directory, with any missing parents. Returns its path.", text("dir_path")),
	define("remove_file", approval.Mutating, files.removeFile, types.Str,
		"Delete a file. Returns its path.", text("file_path")),
	define("remove_directory", approval.Mutating, files.removeFolder, types.Str,
		"Delete a directory and all that it holds. Returns its path.", text("dir_path")),
}

func define(
	name string, risk approval.Risk, do func(files, arguments) (any, error), returns *types.Type, doc string, parameters ...types.Field,
) *operation {
	spec := agent.NewSpec(name, doc, risk, parameters...)
	spec.Forgiving = true
	// Edits that a model asks for together may depend on each other's order.
	spec.Sequential = risk != approval.ReadOnly
	return &operation{spec, parameters, returns, do}
}

func text(name string) types.Field { return types.Field{Name: name, Type: types.Str} }

func optional(name string, t *types.Type, fallback value.Value) types.Field {
	return types.Field{Name: name, Type: t, Default: fallback, HasDefault: true}
}

func filesystemNames() map[string]check.Name {
	names := map[string]check.Name{"readonlyfs": {Kind: check.Profile}, "filesystem": {Kind: check.Profile}}
	for _, op := range operations {
		names[op.spec.Name] = check.Name{Kind: check.Tool, Type: op.returns}
	}
	return names
}

func (r *Run) filesystem() map[string]value.Value {
	exports := map[string]value.Value{}
	var all, readOnly []*agent.Tool
	for _, op := range operations {
		f := &function{operation: op, run: r, tool: op.spec}
		f.tool.Body = body{f}
		if slices.ContainsFunc(op.parameters, func(p types.Field) bool { return p.Name == "file_path" }) {
			f.tool.Classify = f.classify
		}
		exports[op.spec.Name] = f
		if all = append(all, &f.tool); op.spec.Risk == approval.ReadOnly {
			readOnly = append(readOnly, &f.tool)
		}
	}
	exports["readonlyfs"] = profile("readonlyfs", "Reads files, and changes none.", readOnly)
	exports["filesystem"] = profile("filesystem", "Reads, writes and removes files.", all)
	return exports
}

func profile(name, description string, tools []*agent.Tool) *agent.Profile {
	return &agent.Profile{Name: name, Description: description, Apply: func(state *agent.State) (err error) {
		for _, tool := range tools {
			err = cmp.Or(err, state.UseTool(tool.Name, tool))
		}
		return err
	}}
}

// classify finds the calls that would read or change a secret. A read that does not ask to is refused.
func (f *function) classify(input json.RawMessage) (approval.Risk, error) {
	// What cannot be prepared now cannot be performed either, and is reported then.
	fs, a, err := f.prepare(input)
	if err == nil && (a.SecretFiles || f.spec.Risk != approval.ReadOnly && fs.IsSecret(a.FilePath)) {
		return approval.Sensitive, nil
	}
	return f.spec.Risk, nil
}

func (f files) exists(a arguments) (any, error)       { return f.Exists(a.Path) }
func (f files) list(a arguments) (any, error)         { return f.List(a.DirPath) }
func (f files) writeText(a arguments) (any, error)    { return f.Write(a.FilePath, []byte(a.Content)) }
func (f files) createFolder(a arguments) (any, error) { return f.CreateFolder(a.DirPath) }
func (f files) removeFile(a arguments) (any, error)   { return f.RemoveFile(a.FilePath) }
func (f files) removeFolder(a arguments) (any, error) { return f.RemoveFolder(a.DirPath) }

func (f files) info(a arguments) (any, error) {
	info, err := f.Stat(a.Path)
	if err != nil {
		return nil, err
	}
	// By package value, so that the time is a float even when it is whole.
	var d value.Dict
	d.Set("path", info.Path)
	d.Set("name", filepath.Base(info.Path))
	d.Set("is_file", info.IsFile)
	d.Set("is_dir", info.IsDir)
	d.Set("size", big.NewInt(info.Size))
	d.Set("modified_time", float64(info.Modified.UnixMicro())/1e6)
	return value.JSON(&d, f.meter.ValueBytes)
}
