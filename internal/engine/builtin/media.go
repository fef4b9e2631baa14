package builtin

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/workspace"
)

const downloadTimeout = time.Minute

// ReadMedia returns a file of the workspace.
func (r *Run) ReadMedia(name string) ([]byte, error) {
	files, err := r.mediaFiles(name)
	if err != nil {
		return nil, err
	}
	return files.Read(name, backend.MaxMediaBytes)
}

// SaveMedia writes a file of the workspace, and returns its path.
func (r *Run) SaveMedia(name string, data []byte) (string, error) {
	files, err := r.mediaFiles(name)
	if err != nil {
		return "", err
	}
	return files.Write(name, data)
}

func (r *Run) mediaFiles(name string) (*workspace.Workspace, error) {
	files, err := r.workspace()
	if err == nil && files.IsSecret(name) {
		err = workspace.Errorf("PermissionError", "%.200q may hold secrets, and cannot be used for media", name)
	}
	return files, err
}

// DownloadMedia returns what an http or https URL holds, and the type that its server states.
// Its errors leave the URL out, since that may hold a token.
func (r *Run) DownloadMedia(ctx context.Context, address string) (data []byte, contentType string, err error) {
	if !r.Downloads {
		return nil, "", fault.New(fault.Unsupported,
			"media cannot be loaded from a URL here, since a program in a daemon has no network; send the file with the program, or as a data: URI")
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	data, contentType, err = download(ctx, address)
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	switch {
	case err != nil:
		return nil, "", workspace.Errorf("OSError", "cannot download the media: %v", err)
	case len(data) > backend.MaxMediaBytes:
		return nil, "", workspace.Errorf("ValueError", "the download is too large: the limit is %d bytes", backend.MaxMediaBytes)
	default:
		return data, contentType, r.Meter.Work(len(data))
	}
}

func download(ctx context.Context, address string) (data []byte, contentType string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, http.NoBody)
	if err != nil {
		return nil, "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, "", errors.New("the server answered " + response.Status)
	}
	data, err = io.ReadAll(io.LimitReader(response.Body, backend.MaxMediaBytes+1))
	return data, response.Header.Get("Content-Type"), err
}
