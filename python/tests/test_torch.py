import pytest

torch = pytest.importorskip("torch")
fc_reg = pytest.importorskip("fewfit.torch").fc_reg


def by_svd(z, weight, p=0.5):
    _, s, vh = torch.linalg.svd(z, full_matrices=False)
    return ((weight @ vh.T) ** 2 * s**-p).sum()


def with_gradients(function, z, weight, **options):
    z, weight = z.detach().requires_grad_(), weight.detach().requires_grad_()
    value = function(z, weight, **options)
    return value, *torch.autograd.grad(-3 * value, (z, weight))


def normal(*shape):
    return torch.randn(
        shape, dtype=torch.float64, generator=torch.Generator().manual_seed(shape[0])
    )


@pytest.mark.parametrize("p", [0.5, 1, 2])
@pytest.mark.parametrize(("batch", "width"), [(1, 5), (32, 128), (40, 12), (16, 16)])
def test_it_agrees_with_the_svd(batch, width, p):
    # The diagonal keeps a square Z from being almost singular, where gradients are clipped.
    z, weight = (normal(width, batch) + 8 * torch.eye(width, batch)).T, normal(7, 2 * width)[:, ::2]
    torch.testing.assert_close(
        with_gradients(fc_reg, z, weight, p=p), with_gradients(by_svd, z, weight, p=p)
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_any_float_type_gets_rounded_exact_gradients(dtype):
    z, weight = normal(8, 20).to(dtype), normal(3, 20).float()
    value, dz, dw = with_gradients(by_svd, z.double(), weight.double())
    torch.testing.assert_close(
        with_gradients(fc_reg, z, weight), (value.float(), dz.to(dtype), dw.float())
    )


def test_gradients_hold_where_the_svds_fail():
    z, weight = torch.eye(3, 6, dtype=torch.float64), normal(2, 6)
    assert not with_gradients(by_svd, z, weight)[1].isfinite().all()
    assert torch.autograd.gradcheck(fc_reg, (z.requires_grad_(), weight.requires_grad_()))
    assert all(t.isfinite().all() for t in with_gradients(fc_reg, z[[0, 0, 1]], weight))


def test_an_almost_singular_z_gets_a_shorter_gradient_in_the_same_direction():
    z, weight = normal(16, 16).T, normal(7, 16)
    ours, exact = (with_gradients(f, z, weight, p=2)[1] for f in (fc_reg, by_svd))
    assert ours.norm() < exact.norm() / 2
    torch.testing.assert_close(ours / ours.norm(), exact / exact.norm())


def test_an_overflow_gives_nan_and_a_wrong_call_an_error():
    z, weight = normal(4, 6), normal(2, 6)
    assert all(t.isnan().all() for t in with_gradients(fc_reg, z * torch.inf, weight))
    with pytest.raises(ValueError, match=r"not \[4, 6\] and \[6, 2\]"):
        fc_reg(z, weight.T)
    with pytest.raises(ValueError, match="p must be"):
        fc_reg(z, weight, p=-1)
    with pytest.raises(TypeError, match="floating-point"):
        fc_reg(z.long(), weight)
