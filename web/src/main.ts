import { ExportedBackend } from "./api/exported";
import { ServerBackend } from "./api/server";
import { Shell } from "./shell";
import { fill } from "./ui/dom";
import { errorState, loadingState } from "./ui/panel";

async function start(data: string | undefined): Promise<void> {
  fill(document.body, loadingState());
  try {
    const backend = data ? await ExportedBackend.unpack(data) : new ServerBackend();
    const facts = await backend.describe(null);
    if (facts) new Shell(backend, facts);
  } catch (error) {
    fill(
      document.body,
      errorState(error, () => void start(data)),
    );
  }
}

void start(document.getElementById("data")?.textContent);
