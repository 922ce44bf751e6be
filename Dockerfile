FROM --platform=$BUILDPLATFORM golang:1.27 AS build
ENV CGO_ENABLED=0 GOTOOLCHAIN=auto
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /out/sallyport ./cmd/sallyport \
 && mkdir -m 700 /out/data

# Certificates and a user, but no shell. The user is a number so that
# Kubernetes can verify runAsNonRoot.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/sallyport /usr/local/bin/sallyport
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
WORKDIR /data
VOLUME /data
ENV SALLYPORT_LISTEN=0.0.0.0:8080 SALLYPORT_DATABASE=/data/sallyport.db
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/sallyport"]
CMD ["serve"]
