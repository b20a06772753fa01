FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /chrefresh ./cmd/chrefresh

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /chrefresh /chrefresh
USER 65534:65534
ENV CHREFRESH_LISTEN=0.0.0.0:9100
EXPOSE 9100
ENTRYPOINT ["/chrefresh"]
CMD ["serve"]
