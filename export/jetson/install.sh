{% extends "_linux/install.sh" %}
{% block checks %}
# JetPack 6 is Jetson Linux R36. Older ones have a Python that cannot even start leafedge.
release=$(sed -n '1s/^# R\([0-9]*\).*/\1/p' /etc/nv_tegra_release 2>/dev/null || true)
[ "${release:-36}" -ge 36 ] ||
    fail "this Jetson runs Jetson Linux R$release, which is JetPack 5 or older. leafedge needs JetPack 6 or 7: flash one onto an Orin or Thor. Xavier, TX2 and the first Nano cannot run them."

{% endblock %}
