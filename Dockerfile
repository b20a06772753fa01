FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /chrefresh ./cmd/chrefresh
RUN mkdir -p /root-fs/tmp && chmod 1777 /root-fs/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /chrefresh /chrefresh
# Long statements wait in /tmp.
COPY --from=build /root-fs/ /
USER 65534:65534
ENV CHREFRESH_LISTEN=0.0.0.0:9100
EXPOSE 9100
ENTRYPOINT ["/chrefresh"]
CMD ["serve"]
