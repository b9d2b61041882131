name: ptxlint
description: Lint NVIDIA GPU kernels (Numba, CUDA C++, OpenCL, PTX) with no GPU, and annotate the pull request.
branding:
  icon: cpu
  color: green

inputs:
  paths:
    description: Files and folders to check, separated by spaces or lines. Quote one that holds a space.
    default: .
  args:
    description: More options for `ptxlint check`, quoted as in a shell. Nothing in them is expanded or run.
    default: ""
  toolchain:
    description: "What to install: `numba` (Numba, nvcc and ptxas), `cuda` (nvcc and ptxas) or `none`."
    default: numba
  python:
    description: The Python whose packages the kernels import, such as `.venv/bin/python`. By default the active one.
    default: ""
  strict:
    description: "`true` to fail the job on skipped code too, such as a kernel under a false `#ifdef`."
    default: "false"
  sarif:
    description: A file to write a SARIF report to, for code scanning.
    default: ""
  html:
    description: A file to write an HTML report to.
    default: ""
  working-directory:
    description: The folder to run in. The other paths are relative to it.
    default: .

runs:
  using: composite
  steps:
    - name: Install ptxlint
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        JOB_PYTHON: ${{ inputs.python }}
        TOOLCHAIN: ${{ inputs.toolchain }}
      run: |
        case "$TOOLCHAIN" in
          numba | cuda) extra="[$TOOLCHAIN]" ;;
          none) extra="" ;;
          *) echo "::error title=ptxlint::toolchain must be numba, cuda or none"; exit 2 ;;
        esac
        # The kernels can import what the job has installed, and the job's own packages stay as they are.
        # --system-site-packages would not do: it passes over a virtual environment, to the Python beneath it.
        job="${JOB_PYTHON:-${VIRTUAL_ENV:+$VIRTUAL_ENV/bin/}python}"
        own="$RUNNER_TEMP/ptxlint/bin/python"
        "$job" -m venv "$RUNNER_TEMP/ptxlint"
        "$job" - > "$("$own" -c 'import site; print(site.getsitepackages()[0])')/job-packages.pth" <<'EOF'
        import site
        for folder in [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE) + site.getsitepackages():
            print(f"import site; site.addsitedir({folder!a})")
        EOF
        "$own" -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH$extra"

    - name: Check the kernels
      shell: python
      working-directory: ${{ inputs.working-directory }}
      env:
        PATHS: ${{ inputs.paths }}
        ARGS: ${{ inputs.args }}
        STRICT: ${{ inputs.strict }}
        SARIF: ${{ inputs.sarif }}
        HTML: ${{ inputs.html }}
      run: |
        import os, shlex, subprocess, sys

        def words(name):
            try:
                return shlex.split(os.environ[name])
            except ValueError as error:
                print(f"::error title=ptxlint::cannot read the input `{name.lower()}`: {error}")
                sys.exit(2)

        ptxlint = os.path.join(os.environ["RUNNER_TEMP"], "ptxlint", "bin", "ptxlint")
        reports = [f"--report={name.lower()}:{os.environ[name]}" for name in ("SARIF", "HTML") if os.environ[name]]
        strict = ["--strict"] if os.environ["STRICT"].lower() == "true" else []
        options = ["--format=github", *reports, *strict, *words("ARGS")]
        sys.exit(subprocess.call([ptxlint, "check", *options, "--", *words("PATHS")]))
