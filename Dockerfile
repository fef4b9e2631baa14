# docker build --build-arg VERSION=$(git describe --tags --always) --tag REPOSITORY:TAG .

ARG GO_IMAGE=golang:1.26.8
ARG PYTHON_IMAGE=python:3.13-slim

FROM --platform=$BUILDPLATFORM $GO_IMAGE AS commands
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/kedid/kedid/internal/version.stamp=$VERSION" \
    -o /opt/kedid/bin/ ./cmd/kedid ./cmd/kedi

FROM $PYTHON_IMAGE
# The base image has no bytecode, and a worker cannot write any, so each would compile what it imports.
RUN python3 -c 'import compileall, re, sysconfig; compileall.compile_dir(sysconfig.get_path("stdlib"), quiet=2, rx=re.compile("/(tests?|site-packages)/"))'
# The environment that `kedi setup` makes, in a place that belongs to no user.
COPY internal/engine/python/pyenv/requirements.txt /opt/kedid/
RUN python3 -m venv /opt/kedid/python && \
    /opt/kedid/python/bin/pip install --no-cache-dir --no-deps --only-binary :all: --requirement /opt/kedid/requirements.txt
RUN install -d -o 65532 -g 65532 /var/lib/kedid
COPY --from=commands /opt/kedid/bin /opt/kedid/bin

ENV PATH=/opt/kedid/bin:$PATH
ENV KEDI_PYTHON=/opt/kedid/python/bin/python
ENV KEDI_LISTEN=:7450
# This puts SQLite in /var/lib/kedid. KEDI_DATA would clash with a --database.
ENV XDG_DATA_HOME=/var/lib
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
EXPOSE 7450 7451
ENTRYPOINT ["kedid"]
