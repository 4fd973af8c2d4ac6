"""Trains a small network on data that two workers make, and prints each loss exactly."""

import torch


class Waves(torch.utils.data.Dataset):
    def __len__(self):
        return 2048

    def __getitem__(self, index):
        wave = torch.sin(torch.arange(65536) * (index + 1) / 1000)
        return wave.view(256, 256).mean(0), torch.tensor(index % 4)


def train():
    torch.manual_seed(0)
    layers = (torch.nn.Linear(256, 2048), torch.nn.ReLU(), torch.nn.Linear(2048, 2048))
    model = torch.nn.Sequential(*layers, torch.nn.ReLU(), torch.nn.Linear(2048, 4))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    for inputs, labels in torch.utils.data.DataLoader(Waves(), 64, shuffle=True, num_workers=2):
        loss = torch.nn.functional.cross_entropy(model(inputs), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(loss.item().hex())


if __name__ == "__main__":
    train()
