FROM python:3.11-slim AS build
RUN python -m venv /opt/justright
WORKDIR /source
COPY requirements.txt .
RUN /opt/justright/bin/pip install --no-cache-dir --no-deps --requirement requirements.txt
COPY . .
RUN /opt/justright/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim
# The group may write too, so that the image also runs under another user ID.
RUN groupadd --gid 10001 justright \
    && useradd --uid 10001 --gid 10001 --home-dir /data --no-create-home justright \
    && install --directory --owner 10001 --group 10001 --mode 0770 /data
COPY --from=build /opt/justright /opt/justright
ENV PATH=/opt/justright/bin:$PATH HOME=/data JUSTRIGHT_DATA_DIR=/data PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /data
EXPOSE 8080
ENTRYPOINT ["justright"]
CMD ["serve", "--host", "0.0.0.0"]
